package shm

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/local"
	"github.com/spindle-go/spindle/internal/ring"
	"github.com/spindle-go/spindle/plugins"
)

func (plugin) Open(plugins.Env) (plugins.Transport, error) {
	f, err := createSegment()
	if err != nil {
		return nil, err
	}
	return transport{}, f.Close()
}

type transport struct{}

func (transport) Close() error { return nil }

// The dialler's first note is the layout's version and one of these.
const (
	layoutVersion = 1

	// The handshake's socket carries the segment and a doorbell, which works
	// between containers that share only a socket file.
	overHandshake = 1
	// The two sides meet on a Unix socket of their own, which carries the
	// segment and becomes the doorbell.
	overMeeting = 2
)

func (transport) Connect(_ context.Context, s plugins.Session) (plugins.Link, error) {
	if s.Dialer() {
		return join(s)
	}
	return host(s)
}

// host is the listening side, which makes the segment.
func host(s plugins.Session) (plugins.Link, error) {
	note, err := local.DropFiles(s.Recv())
	if err != nil {
		return nil, err
	}
	if len(note) != 2 || note[0] != layoutVersion {
		return nil, errors.New("the peer uses another layout of the segment")
	}
	file, err := createSegment()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	segment, err := mapSegment(file)
	if err != nil {
		return nil, err
	}
	ring.Format(segment)

	give, meets := giveOverMeeting, note[1] != overHandshake || !s.PassesFiles()
	if !meets {
		give = giveOverHandshake
	}
	socket, err := give(s, file)
	if err != nil {
		return nil, errors.Join(err, unix.Munmap(segment))
	}
	l := newLink(segment, socket, false)
	if meets {
		l.sameUser = local.PeerOf(socket).SameUser()
	}
	return l, nil
}

func giveOverHandshake(s plugins.Session, segment *os.File) (socket int, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, fmt.Errorf("make a doorbell: %w", err)
	}
	theirs := os.NewFile(uintptr(pair[1]), "spindle doorbell")
	defer theirs.Close()
	if err := s.Send([]byte{overHandshake}, segment, theirs); err != nil {
		return -1, errors.Join(err, unix.Close(pair[0]))
	}
	return pair[0], nil
}

// join is the dialling side.
func join(s plugins.Session) (plugins.Link, error) {
	way := byte(overMeeting)
	if s.PassesFiles() {
		way = overHandshake
	}
	if err := s.Send([]byte{layoutVersion, way}); err != nil {
		return nil, err
	}
	note, files, err := s.Recv()
	defer local.CloseFiles(files)
	if err != nil {
		return nil, err
	}

	var file *os.File
	var socket int
	var sameUser bool
	switch {
	case len(note) > 0 && note[0] == overMeeting:
		file, socket, err = takeOverMeeting(s, note[1:])
		if err != nil {
			return nil, err
		}
		defer file.Close()
		sameUser = local.PeerOf(socket).SameUser()
	case len(files) == 2:
		file = files[0]
		if socket, err = takeDoorbell(files[1]); err != nil {
			return nil, err
		}
	default:
		return nil, errors.New("the segment did not come through the socket: the peer is behind a proxy, or descriptors have run out")
	}
	segment, err := mapSegment(file)
	if err != nil {
		return nil, errors.Join(err, unix.Close(socket))
	}
	l := newLink(segment, socket, true)
	l.sameUser = sameUser
	return l, nil
}

// takeDoorbell returns a descriptor of our own for f, which must be a Unix
// stream socket.
func takeDoorbell(f *os.File) (int, error) {
	fd := int(f.Fd())
	domain, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
	kind, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	if domain != unix.AF_UNIX || kind != unix.SOCK_STREAM {
		return -1, errors.New("the peer's doorbell is not a Unix stream socket")
	}
	socket, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return -1, fmt.Errorf("keep the doorbell: %w", err)
	}
	return socket, nil
}
