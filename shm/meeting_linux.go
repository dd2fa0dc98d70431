package shm

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/local"
	"github.com/spindle-go/spindle/plugins"
)

// A meeting is an abstract Unix socket that lives for one handshake. Anyone on
// the host can reach it, so each side shows a token from the handshake. Each
// step is done before a note announces it, so no call here ever waits.
type meeting struct{ name, dialerToken, hostToken []byte }

const (
	tokenBytes   = 16
	meetingBytes = 3 * tokenBytes
	// meetingBacklog bounds the strangers that are looked at and sent away.
	meetingBacklog = 64
)

func parseMeeting(b []byte) meeting {
	return meeting{b[:tokenBytes], b[tokenBytes : 2*tokenBytes], b[2*tokenBytes:]}
}

// address is built here so that a peer cannot point us at another service.
func (m meeting) address() *unix.SockaddrUnix {
	return &unix.SockaddrUnix{Name: "@spindle-shm-" + hex.EncodeToString(m.name)}
}

func newSocket() (int, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return -1, fmt.Errorf("make a Unix socket: %w", err)
	}
	return fd, nil
}

func giveOverMeeting(s plugins.Session, segment *os.File) (socket int, err error) {
	note := make([]byte, 1+meetingBytes)
	_, _ = rand.Read(note) // never fails
	note[0] = overMeeting
	m := parseMeeting(note[1:])

	listener, err := newSocket()
	if err != nil {
		return -1, err
	}
	defer func() { _ = unix.Close(listener) }()
	if err = unix.Bind(listener, m.address()); err == nil {
		err = unix.Listen(listener, meetingBacklog)
	}
	if err != nil {
		return -1, fmt.Errorf("listen on a Unix socket: %w", err)
	}
	if err := s.Send(note); err != nil {
		return -1, err
	}
	if _, err := local.DropFiles(s.Recv()); err != nil {
		return -1, err
	}
	if socket, err = m.admit(listener); err != nil {
		return -1, err
	}
	err = unix.Sendmsg(socket, m.hostToken, unix.UnixRights(int(segment.Fd())), nil, unix.MSG_NOSIGNAL)
	if err == nil {
		err = s.Send(nil)
	}
	if err != nil {
		return -1, errors.Join(fmt.Errorf("pass the segment: %w", err), unix.Close(socket))
	}
	return socket, nil
}

// admit returns the waiting connection that has sent the dialler's token.
func (m meeting) admit(listener int) (int, error) {
	for range meetingBacklog + 1 {
		socket, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		if errors.Is(err, unix.EAGAIN) {
			break
		}
		if err != nil {
			return -1, fmt.Errorf("accept on a Unix socket: %w", err)
		}
		token := make([]byte, tokenBytes)
		if _, err := unix.Read(socket, token); err == nil && subtle.ConstantTimeCompare(token, m.dialerToken) == 1 {
			return socket, nil
		}
		_ = unix.Close(socket)
	}
	return -1, errors.New("the peer did not come to our Unix socket")
}

func takeOverMeeting(s plugins.Session, note []byte) (segment *os.File, socket int, err error) {
	if len(note) != meetingBytes {
		return nil, -1, errors.New("the peer's invitation is malformed")
	}
	if socket, err = newSocket(); err != nil {
		return nil, -1, err
	}
	if segment, err = parseMeeting(note).attend(s, socket); err != nil {
		return nil, -1, errors.Join(err, unix.Close(socket))
	}
	return segment, socket, nil
}

func (m meeting) attend(s plugins.Session, socket int) (*os.File, error) {
	if err := unix.Connect(socket, m.address()); err != nil {
		return nil, fmt.Errorf("the peer is on another host or in another network namespace (its Unix socket: %w)", err)
	}
	if err := unix.Send(socket, m.dialerToken, unix.MSG_NOSIGNAL); err != nil {
		return nil, fmt.Errorf("write to the peer's Unix socket: %w", err)
	}
	if err := s.Send(nil); err != nil {
		return nil, err
	}
	if _, err := local.DropFiles(s.Recv()); err != nil {
		return nil, err
	}
	token, oob := make([]byte, tokenBytes), make([]byte, unix.CmsgSpace(4))
	_, oobn, _, _, err := unix.Recvmsg(socket, token, oob, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("read from the peer's Unix socket: %w", err)
	}
	files := local.FilesIn(oob[:oobn])
	if len(files) != 1 || subtle.ConstantTimeCompare(token, m.hostToken) != 1 {
		local.CloseFiles(files)
		return nil, errors.New("the peer's Unix socket did not answer with its token and a segment")
	}
	return files[0], nil
}
