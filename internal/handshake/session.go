package handshake

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"github.com/spindle-go/spindle/internal/local"
	"github.com/spindle-go/spindle/plugins"
)

// maxNotes is how many notes a side may send in one attempt.
const maxNotes = 1024

var (
	errGaveUp      = errors.New("the peer gave up on this plugin")
	errNoMoreNotes = errors.New("the peer has sent its last note")
	errSessionOver = errors.New("the session is used after Connect returned")
)

// verdict ends a side's part in one attempt: no note of that attempt follows.
type verdict struct {
	Plugin string `json:"plugin"`
	// Error is empty if this side has a link.
	Error string `json:"error,omitempty"`
	// Follows says that this side failed after learning that the other had.
	Follows bool `json:"follows,omitempty"`
}

// session is one attempt at one plugin.
type session struct {
	stream       *stream
	plugin, peer string
	tookSocket   atomic.Bool
	over         atomic.Bool

	sending sync.Mutex
	sent    int
	sendErr error // the socket is out of step

	receiving sync.Mutex
	received  int
	theirs    *verdict
	recvErr   error // the socket is out of step
}

func (s *session) Dialer() bool      { return s.stream.dialer }
func (s *session) PeerName() string  { return s.peer }
func (s *session) PassesFiles() bool { return s.stream.unix != nil }

func (s *session) TakeSocket() net.Conn {
	s.tookSocket.Store(true)
	return s.stream.sock
}

func (s *session) Send(note []byte, files ...*os.File) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	switch {
	case s.over.Load():
		return errSessionOver
	case s.sendErr != nil:
		return s.sendErr
	case len(note) > plugins.MaxNote:
		return fmt.Errorf("a note has %d bytes, and the limit is %d", len(note), plugins.MaxNote)
	case len(files) > plugins.MaxFiles:
		return fmt.Errorf("a note has %d files, and the limit is %d", len(files), plugins.MaxFiles)
	case len(files) > 0 && !s.PassesFiles():
		return errors.New("only a Unix socket passes files")
	case s.sent == maxNotes:
		return fmt.Errorf("an attempt has at most %d notes", maxNotes)
	}
	s.sent++
	var err error
	if bad := withDescriptors(files, nil, func(fds []int) { err = s.stream.write(frame(kindNote, note), fds) }); bad != nil {
		return fmt.Errorf("%w: %w", errFilesRefused, bad)
	}
	if !errors.Is(err, errFilesRefused) {
		s.sendErr = err
	}
	return err
}

func (s *session) Recv() ([]byte, []*os.File, error) {
	s.receiving.Lock()
	defer s.receiving.Unlock()
	if s.over.Load() {
		return nil, nil, errSessionOver
	}
	note, ok := s.nextNote()
	switch {
	case ok:
		return note.body, note.files, nil
	case s.recvErr != nil:
		return nil, nil, s.recvErr
	case s.theirs.Error != "":
		return nil, nil, errGaveUp
	default:
		return nil, nil, errNoMoreNotes
	}
}

// nextNote returns false once s.theirs or s.recvErr is set.
func (s *session) nextNote() (message, bool) {
	if s.theirs != nil || s.recvErr != nil {
		return message{}, false
	}
	m, err := s.stream.next()
	switch {
	case err != nil:
		s.recvErr = err
	case m.kind != kindNote:
		var v verdict
		if s.recvErr = s.stream.decode(m, kindVerdict, &v); s.recvErr == nil && v.Plugin != s.plugin {
			s.recvErr = violation("it tried %q in place of %s", clip(v.Plugin), s.plugin)
		}
		s.theirs = &v
	case s.received == maxNotes:
		local.CloseFiles(m.files)
		s.recvErr = violation("an attempt has more than %d notes", maxNotes)
	default:
		s.received++
		return m, true
	}
	return message{}, false
}

// settle exchanges verdicts, dropping the notes that Connect left unread, so
// that both sides start the next attempt at a clean socket.
func (s *session) settle(connectErr error) (ours, theirs verdict, err error) {
	s.over.Store(true)
	s.sending.Lock()
	defer s.sending.Unlock()
	s.receiving.Lock()
	defer s.receiving.Unlock()

	ours.Plugin = s.plugin
	if connectErr != nil {
		ours.Error = describe(connectErr)
		ours.Follows = s.theirs != nil && s.theirs.Error != ""
	}
	switch {
	case s.recvErr != nil:
		return ours, theirs, s.recvErr
	case s.sendErr != nil:
		return ours, theirs, s.sendErr
	}
	if err := s.stream.send(kindVerdict, ours); err != nil {
		return ours, theirs, err
	}
	for note, ok := s.nextNote(); ok; note, ok = s.nextNote() {
		local.CloseFiles(note.files)
	}
	if s.recvErr != nil {
		return ours, theirs, s.recvErr
	}
	return ours, *s.theirs, nil
}

// describe is never empty, which on the wire would mean success.
func describe(err error) string {
	if err.Error() == "" {
		return "no reason given"
	}
	return clip(err.Error())
}
