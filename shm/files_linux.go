package shm

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/local"
	"github.com/spindle-go/spindle/internal/rawio"
)

// A file travels on the doorbell's socket, with one byte that is not a ring. Both
// sides count those bytes, so a file that the kernel drops costs only itself.

const (
	fileByte = 2
	// maxKeptFiles bounds the descriptors that a peer can make us hold.
	maxKeptFiles = 64
	// maxFileReads is more than it takes to empty the socket.
	maxFileReads = 1024
)

type files struct {
	sent, seen uint64
	kept       map[uint64]*os.File
}

var errFileLost = errors.New("a shared file did not come through the socket: descriptors may have run out")

func (l *link) SendFile(f *os.File) (uint64, error) {
	err := unix.Sendmsg(l.socket, []byte{fileByte}, unix.UnixRights(int(f.Fd())), nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	if err != nil {
		return 0, fmt.Errorf("pass a shared file: %w", err)
	}
	l.files.sent++
	return l.files.sent, nil
}

func (l *link) RecvFile(id uint64) (*os.File, error) {
	for i := 0; i < maxFileReads && l.files.seen < id; i++ {
		if n, errno := l.readSocket(); n <= 0 && errno != unix.EINTR {
			break
		}
	}
	f := l.files.kept[id]
	if f == nil {
		return nil, errFileLost
	}
	delete(l.files.kept, id)
	return f, nil
}

// readSocket reads once. A read ends behind a byte that files came with.
func (l *link) readSocket() (int, unix.Errno) {
	n, oob, errno := rawio.RecvWithFiles(l.socket, l.rings[:], l.oob[:])
	if errno != 0 {
		return 0, errno
	}
	fs := &l.files
	fs.seen += uint64(bytes.Count(l.rings[:n], []byte{fileByte}))
	for _, f := range local.FilesIn(l.oob[:oob]) {
		if len(fs.kept) == maxKeptFiles || fs.kept[fs.seen] != nil {
			f.Close()
			continue
		}
		if fs.kept == nil {
			fs.kept = map[uint64]*os.File{}
		}
		fs.kept[fs.seen] = f
	}
	return n, 0
}
