package tcp

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/secure"
)

const (
	// recordBytes is the most that a TLS record carries.
	recordBytes = 16 << 10
	// batchBytes are encrypted for one system call.
	batchBytes = 4 * recordBytes

	_ = uint(mediumBytes - batchBytes - 1<<10)
)

var (
	stagePool     = sync.Pool{New: func() any { return new([recordBytes]byte) }}
	errRepliesLag = errors.New("the peer asks for TLS replies and does not read them")
)

// sealed is TLS between a link and its descriptor. To the link it looks like the
// non-blocking socket, and to crypto/tls like one that takes every write. Its
// buffers go back to their pool whenever they are empty.
type sealed struct {
	fd      int
	session *secure.Session

	// These are the receiving half's.
	unread  buffer
	more    bool       // the session may keep decrypted bytes
	ended   bool       // the socket has no more, for the reason in errno, or none
	errno   unix.Errno // final
	failure error      // of TLS; final

	// The receiving half writes too: alerts, and answers to key updates.
	mu     sync.Mutex
	unsent buffer

	// owed is the sending half's. While records wait in unsent, their last byte
	// is not reported as taken. The link so stays blocked, and offers it again.
	owed bool
}

func seal(fd int, conn *secure.Conn) *sealed {
	s := &sealed{fd: fd, more: true}
	s.session = conn.Detach(records{s})
	return s
}

// records is the session's view of the buffers.
type records struct{ *sealed }

func (r records) Read(p []byte) (int, error) {
	if r.unread.len() == 0 {
		return 0, unix.EAGAIN
	}
	return copy(p, r.unread.take(min(len(p), r.unread.len()))), nil
}

func (r records) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unsent.len()+len(p) > mediumBytes {
		return 0, errRepliesLag
	}
	return copy(r.unsent.extend(len(p)), p), nil
}

// send takes bytes from the front of parts. The caller must offer again, at the
// front, all that is not taken.
func (s *sealed) send(parts [3][]byte) (n int, errno unix.Errno) {
	if errno := s.drain(); errno != 0 {
		return 0, errno
	}
	rest := parts[:]
	if s.owed {
		s.owed, n = false, 1
	}
	for rest = skip(rest, n); len(rest) > 0; {
		batch, err := s.encrypt(rest)
		if err != nil {
			return 0, unix.EPROTO
		}
		n, rest = n+batch, skip(rest, batch)
		if errno := s.drain(); passing(errno) {
			s.owed = true
			return n - 1, 0
		} else if errno != 0 {
			return 0, errno
		}
	}
	return n, 0
}

// skip drops n bytes from the front of parts, and the empty parts before the next.
func skip(parts [][]byte, n int) [][]byte {
	for ; len(parts) > 0 && n >= len(parts[0]); parts = parts[1:] {
		n -= len(parts[0])
	}
	if len(parts) > 0 {
		parts[0] = parts[0][n:]
	}
	return parts
}

// encrypt turns up to batchBytes into records, and returns their count. Only a
// record that spans parts, as a header and its payload do, is copied together.
func (s *sealed) encrypt(parts [][]byte) (n int, err error) {
	stage := stagePool.Get().(*[recordBytes]byte)
	defer stagePool.Put(stage)
	var own [3][]byte
	for parts = own[:copy(own[:], parts)]; len(parts) > 0 && n < batchBytes && err == nil; {
		record := parts[0][:min(len(parts[0]), recordBytes)]
		if len(record) < recordBytes && len(parts) > 1 {
			size := 0
			for _, part := range parts {
				size += copy(stage[size:], part)
			}
			record = stage[:size]
		}
		_, err = s.session.Write(record)
		n, parts = n+len(record), skip(parts, len(record))
	}
	return n, err
}

// drain offers the socket what is unsent, and returns 0 if it took all.
func (s *sealed) drain() unix.Errno {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unsent.len() == 0 {
		return 0
	}
	n, errno := send(s.fd, s.unsent.bytes())
	if errno != 0 {
		return errno
	}
	if s.unsent.take(n); s.unsent.len() > 0 {
		return unix.EAGAIN
	}
	s.unsent.release()
	return 0
}

// pending reports whether recv has something to say that the socket no longer shows.
func (s *sealed) pending() bool { return s.more || s.unread.len() > 0 || s.ended || s.failure != nil }

// recv fills a and then b. As with a socket, a short count means that nothing
// more had arrived, and a failure is reported only after the bytes before it.
func (s *sealed) recv(a, b []byte) (n int, errno unix.Errno, failure error) {
	for again := true; len(a) > 0 && s.failure == nil; {
		if !s.more && s.unread.len() == 0 {
			if !again || s.ended {
				break
			}
			again = s.fetch()
			continue
		}
		got, err := s.session.Read(a)
		s.more = got == len(a)
		if n, a = n+got, a[got:]; len(a) == 0 {
			a, b = b, nil
		}
		switch {
		case err == nil || errors.Is(err, unix.EAGAIN):
		case errors.Is(err, io.EOF):
			s.failure = errHungUp
		default:
			s.failure = fmt.Errorf("tcp: decrypt: %w", err)
		}
	}
	if s.unread.len() == 0 {
		s.unread.release()
	}
	switch {
	case n > 0:
		return n, 0, nil
	case s.ended:
		return 0, s.errno, s.failure
	default:
		return 0, unix.EAGAIN, s.failure
	}
}

// fetch makes one system call, and reports whether the socket may have more.
func (s *sealed) fetch() bool {
	s.unread.reserve(mediumBytes)
	n, errno := recv(s.fd, s.unread.space())
	if errno == 0 && n > 0 {
		s.unread.tail += n
		return n == mediumBytes
	}
	if errno != unix.EAGAIN && errno != unix.EINTR {
		s.ended, s.errno = true, errno
	}
	return errno == unix.EINTR
}

func (s *sealed) release() {
	s.unread.release()
	s.unsent.release()
}
