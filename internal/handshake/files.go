package handshake

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins"
)

// read is one read of the socket, which collects any files in s.files. Files
// travel with the first byte of their message, and no read spans two messages.
func (s *stream) read(buf []byte) (int, error) {
	if s.unix == nil {
		return s.sock.Read(buf)
	}
	control := make([]byte, unix.CmsgSpace(4*plugins.MaxFiles))
	n, controlLen, flags, _, err := s.unix.ReadMsgUnix(buf, control)
	if err != nil {
		return 0, err
	}
	// The kernel wrote these, so only a message of another type fails to parse.
	messages, _ := unix.ParseSocketControlMessage(control[:controlLen])
	for i := range messages {
		fds, _ := unix.ParseUnixRights(&messages[i])
		for _, fd := range fds {
			s.files = append(s.files, os.NewFile(uintptr(fd), "file from the peer"))
		}
	}
	// A part of the files would be mistaken for others, so a note has all or none.
	if s.cut || flags&unix.MSG_CTRUNC != 0 || len(s.files) > plugins.MaxFiles {
		s.dropFiles()
		s.cut = true
	}
	return n, nil
}

// write sends buf, with descriptors if there are any.
func (s *stream) write(buf []byte, fds []int) error {
	if len(fds) > 0 {
		n, _, err := s.unix.WriteMsgUnix(buf, unix.UnixRights(fds...), nil)
		if errors.Is(err, unix.ETOOMANYREFS) || errors.Is(err, unix.EBADF) {
			return fmt.Errorf("%w: %w", errFilesRefused, err)
		}
		if err != nil {
			return broken(err)
		}
		if buf = buf[n:]; len(buf) == 0 {
			return nil
		}
	}
	if _, err := s.sock.Write(buf); err != nil {
		return broken(err)
	}
	return nil
}

// errFilesRefused means that nothing was sent, so the socket is still in step.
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
	closeFiles(s.files)
	s.files, s.cut = nil, false
}

func closeFiles(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}
