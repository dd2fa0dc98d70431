package plugintest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/local"
	"github.com/spindle-go/spindle/plugins"
)

// A record on the handshake's socket is a 32-bit length and a note. This length
// says instead that the sender's Connect has returned.
const endOfNotes = ^uint32(0)

var errPeerDone = errors.New("the peer has given up")

// A tamper stands between Send and the socket. An error makes Send fail.
type tamper func(note []byte, files []*os.File) ([]byte, []*os.File, error)

// session is a plugins.Session that never reads past its last record, so the
// socket can go on to carry frames.
type session struct {
	conn   net.Conn
	dialer bool
	peer   string
	tamper tamper

	sent     int
	peerDone bool
	taken    bool
}

func (s *session) Dialer() bool     { return s.dialer }
func (s *session) PeerName() string { return s.peer }

func (s *session) PassesFiles() bool {
	_, ok := s.conn.(*net.UnixConn)
	return ok
}

func (s *session) TakeSocket() net.Conn {
	s.taken = true
	return s.conn
}

func (s *session) Send(note []byte, files ...*os.File) (err error) {
	switch {
	case len(note) > plugins.MaxNote:
		return fmt.Errorf("a note of %d bytes is above the limit of %d", len(note), plugins.MaxNote)
	case len(files) > plugins.MaxFiles:
		return fmt.Errorf("%d files are above the limit of %d", len(files), plugins.MaxFiles)
	case len(files) > 0 && !s.PassesFiles():
		return errors.New("files need a Unix socket")
	}
	if s.tamper != nil {
		if note, files, err = s.tamper(note, files); err != nil {
			return err
		}
	}
	s.sent++
	record := append(binary.LittleEndian.AppendUint32(nil, uint32(len(note))), note...)
	if conn, ok := s.conn.(*net.UnixConn); ok && len(files) > 0 {
		n, err := writeWithFiles(conn, record, files)
		if record = record[n:]; err != nil || len(record) == 0 {
			return err
		}
	}
	_, err = s.conn.Write(record)
	return err
}

func writeWithFiles(conn *net.UnixConn, b []byte, files []*os.File) (int, error) {
	defer runtime.KeepAlive(files)
	var fds []int
	for _, f := range files {
		// File.Fd may make the descriptor blocking.
		raw, err := f.SyscallConn()
		if err == nil {
			err = raw.Control(func(fd uintptr) { fds = append(fds, int(fd)) })
		}
		if err != nil {
			return 0, err
		}
	}
	n, _, err := conn.WriteMsgUnix(b, unix.UnixRights(fds...), nil)
	return max(n, 0), err
}

func (s *session) Recv() (note []byte, files []*os.File, err error) {
	if s.peerDone {
		return nil, nil, errPeerDone
	}
	var length [4]byte
	n := 0
	if conn, ok := s.conn.(*net.UnixConn); ok {
		n, files, err = readWithFiles(conn, length[:])
	}
	if err == nil {
		_, err = io.ReadFull(s.conn, length[n:])
	}
	switch size := binary.LittleEndian.Uint32(length[:]); {
	case err != nil:
	case size == endOfNotes:
		s.peerDone, err = true, errPeerDone
	case size > plugins.MaxNote:
		err = errors.New("the handshake's socket was used before Start")
	default:
		note = make([]byte, size)
		_, err = io.ReadFull(s.conn, note)
	}
	if err != nil {
		local.CloseFiles(files)
		return nil, nil, err
	}
	return note, files, nil
}

func readWithFiles(conn *net.UnixConn, b []byte) (n int, files []*os.File, err error) {
	oob := make([]byte, unix.CmsgSpace(4*plugins.MaxFiles))
	n, oobn, _, _, err := conn.ReadMsgUnix(b, oob)
	if err != nil {
		return 0, nil, err
	}
	return n, local.FilesIn(oob[:oobn]), nil
}

// finish tells the peer that Connect has returned, and discards its notes until
// it says the same.
func (s *session) finish() error {
	if _, err := s.conn.Write(binary.LittleEndian.AppendUint32(nil, endOfNotes)); err != nil {
		return err
	}
	for !s.peerDone {
		_, files, err := s.Recv()
		if err != nil && !s.peerDone {
			return err
		}
		local.CloseFiles(files)
	}
	return nil
}
