package handshake

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/local"
	"github.com/spindle-go/spindle/plugins"
)

// read is one read of the socket, which collects any files in s.files. Files
// travel with the first byte of their message, and no read spans two messages.
func (s *stream) read(buf []byte) (int, error) {
	if s.unix == nil || s.tls != nil {
		return s.sock.Read(buf)
	}
	return fileCarrier{s}.Read(buf)
}

// parcel is the descriptors of one message.
type parcel struct {
	fds     []int
	refused error // why the kernel did not take them
}

// fileCarrier is the Unix socket itself, below any TLS.
type fileCarrier struct{ s *stream }

func (c fileCarrier) Read(buf []byte) (int, error) {
	s := c.s
	control := make([]byte, unix.CmsgSpace(4*plugins.MaxFiles))
	n, controlLen, flags, _, err := s.unix.ReadMsgUnix(buf, control)
	if err != nil {
		return 0, err
	}
	s.files = append(s.files, local.FilesIn(control[:controlLen])...)
	// A part of the files would be mistaken for others, so a note has all or none.
	if s.cut || flags&unix.MSG_CTRUNC != 0 || len(s.files) > plugins.MaxFiles {
		s.dropFiles()
		s.cut = true
	}
	return n, nil
}

// Write sends the outgoing descriptors along. If the kernel will not take them,
// a TLS record goes all the same, since it has used up its sequence number.
func (c fileCarrier) Write(buf []byte) (n int, err error) {
	s := c.s
	if p := s.outgoing.Swap(nil); p != nil {
		n, _, err = s.unix.WriteMsgUnix(buf, unix.UnixRights(p.fds...), nil)
		n = max(n, 0)
		switch {
		case errors.Is(err, unix.ETOOMANYREFS) || errors.Is(err, unix.EBADF):
			if p.refused = fmt.Errorf("%w: %w", errFilesRefused, err); s.tls == nil {
				return 0, p.refused
			}
		case err != nil || n == len(buf):
			return n, err
		}
	}
	more, err := s.unix.Write(buf[n:])
	return n + more, err
}

// write sends buf, with descriptors if there are any.
func (s *stream) write(buf []byte, fds []int) error {
	var to io.Writer = s.sock
	p := &parcel{fds: fds}
	if len(fds) > 0 {
		if s.outgoing.Store(p); s.tls == nil {
			to = fileCarrier{s}
		}
	}
	_, err := to.Write(buf)
	// The descriptors are good only until we return, and a failed TLS write leaves them.
	s.outgoing.Store(nil)
	if p.refused != nil {
		return p.refused
	}
	if err != nil {
		return broken(err)
	}
	return nil
}

// errFilesRefused means that no file was sent, and that the socket is still in
// step. Under TLS the note has gone without them.
var errFilesRefused = errors.New("the files cannot be passed")

// withDescriptors calls f with fds and the descriptors of files, which cannot
// be closed meanwhile. File.Fd would put them into blocking mode.
func withDescriptors(files []*os.File, fds []int, f func([]int)) error {
	if len(files) == 0 {
		f(fds)
		return nil
	}
	raw, err := files[0].SyscallConn()
	if err != nil {
		return err
	}
	var inner error
	err = raw.Control(func(fd uintptr) { inner = withDescriptors(files[1:], append(fds, int(fd)), f) })
	return errors.Join(err, inner)
}

func (s *stream) dropFiles() {
	local.CloseFiles(s.files)
	s.files, s.cut = nil, false
}
