package handshake

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spindle-go/spindle/internal/local"
	"github.com/spindle-go/spindle/internal/secure"
	"github.com/spindle-go/spindle/plugins"
)

// kind is the type of a message.
type kind uint8

// The two hellos differ in kind so that an echo is not taken for a peer.
const (
	kindHello kind = 1 + iota
	kindAnswer
	kindNote
	kindVerdict
	kindWelcome
	kindRefusal
)

const (
	headerSize = 5
	maxBody    = 64 << 10
)

// stream frames messages on the socket. One goroutine may read while another
// writes.
type stream struct {
	sock   net.Conn
	tls    *secure.Conn  // sock, if it is encrypted
	unix   *net.UnixConn // sock or what lies under it, if that passes files
	dialer bool

	// files came with the message being read; cut says that some were lost.
	files []*os.File
	cut   bool
	// outgoing go with the next bytes that are written. TLS may write while it reads.
	outgoing atomic.Pointer[parcel]
}

// message is one that has arrived. Only a note has files.
type message struct {
	kind  kind
	body  []byte
	files []*os.File
}

func newStream(sock net.Conn, dialer bool) *stream {
	s := &stream{sock: sock, dialer: dialer}
	if s.tls, _ = sock.(*secure.Conn); s.tls != nil {
		sock = s.tls.Socket()
	}
	s.unix, _ = sock.(*net.UnixConn)
	return s
}

// during runs f, whose reads and writes fail once ctx ends. A success stands
// even if ctx has ended meanwhile, because the peer may know of it. The socket
// is left without a deadline.
func (s *stream) during(ctx context.Context, f func() error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// Setting a deadline fails only on a closed socket, where I/O fails too.
	sock, interrupted := s.sock, make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = sock.SetDeadline(time.Unix(1, 0))
		close(interrupted)
	})
	if s.tls != nil && s.unix != nil {
		defer s.tls.Route(fileCarrier{s})()
	}
	err := f()
	if !stop() {
		<-interrupted
		_ = sock.SetDeadline(time.Time{})
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (s *stream) send(k kind, body any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	if len(encoded) > maxBody {
		return fmt.Errorf("our handshake message has %d bytes, and the limit is %d", len(encoded), maxBody)
	}
	return s.write(frame(k, encoded), nil)
}

func frame(k kind, body []byte) []byte {
	buf := make([]byte, 0, headerSize+len(body))
	buf = binary.LittleEndian.AppendUint32(buf, uint32(len(body)))
	return append(append(buf, byte(k)), body...)
}

// next reads exactly one message.
func (s *stream) next() (message, error) {
	defer s.dropFiles()
	var header [headerSize]byte
	if err := s.readFull(header[:]); err != nil {
		return message{}, err
	}
	m := message{kind: kind(header[4])}
	size, limit := binary.LittleEndian.Uint32(header[:]), uint32(maxBody)
	if m.kind == kindNote {
		limit = plugins.MaxNote
	}
	if size > limit {
		return message{}, violation("a message has %d bytes, and the limit is %d", size, limit)
	}
	m.body = make([]byte, size)
	if err := s.readFull(m.body); err != nil {
		return message{}, err
	}
	if m.kind == kindNote {
		m.files, s.files = s.files, nil
	}
	return m, nil
}

// skip reads a message, and drops it with its files.
func (s *stream) skip() error {
	m, err := s.next()
	local.CloseFiles(m.files)
	return err
}

// expect reads a message of kind k into body.
func (s *stream) expect(k kind, body any) error {
	m, err := s.next()
	if err != nil {
		return err
	}
	local.CloseFiles(m.files)
	return s.decode(m, k, body)
}

// decode also takes a refusal, which a listener may send in place of any message.
func (s *stream) decode(m message, k kind, body any) error {
	if m.kind == kindRefusal && k != kindRefusal && s.dialer {
		var r Refusal
		if err := s.decode(m, kindRefusal, &r); err != nil {
			return err
		}
		return Refusal{Reason: fmt.Sprintf("the peer refused: %q", clip(r.Reason)), Code: r.Code}
	}
	if m.kind != k {
		return violation("a message of type %d came in place of type %d", m.kind, k)
	}
	if err := json.Unmarshal(m.body, body); err != nil {
		return violation("a message of type %d is malformed: %q", k, clip(err.Error()))
	}
	return nil
}

func (s *stream) readFull(buf []byte) error {
	for len(buf) > 0 {
		n, err := s.read(buf)
		if buf = buf[n:]; err != nil && len(buf) > 0 {
			return broken(err)
		}
	}
	return nil
}

func violation(format string, args ...any) error {
	return fmt.Errorf("the peer broke the handshake's rules: "+format, args...)
}

var errHungUp = errors.New("the peer hung up during the handshake")

// HungUp reports whether a handshake has failed only because the peer went away.
func HungUp(err error) bool {
	return errors.Is(err, errHungUp) || errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)
}

// broken describes a failure of the socket. It never wraps io.EOF, which to a
// user means an orderly close.
func broken(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errHungUp
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return fmt.Errorf("the socket failed during the handshake: %w", err)
}
