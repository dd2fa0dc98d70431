// Package sockpair is a small Spindle plugin. The dialler makes a pair of Unix
// sockets and passes one end to the listener, and the frames travel there. It
// serves nodes that meet at a "unix:" address, and a blank import adds it.
package sockpair

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins"
)

// version is the dialler's note. It changes whenever the format of a frame does.
const version = "sockpair 1"

func init() { plugins.Register(Plugin{}) }

// Plugin is the plugins.Plugin named "sockpair".
type Plugin struct{}

// Info ranks the plugin below shm and above tcp.
func (Plugin) Info() plugins.Info {
	return plugins.Info{Name: "sockpair", Summary: "a pair of Unix sockets", Priority: 20, EagerLimit: 32 << 10}
}

// Open has nothing to prepare: a node's links share no state.
func (Plugin) Open(plugins.Env) (plugins.Transport, error) { return transport{}, nil }

type transport struct{}

func (transport) Close() error { return nil }

// Connect waits only in the session, whose calls fail when the context ends.
func (transport) Connect(_ context.Context, s plugins.Session) (plugins.Link, error) {
	switch {
	case !s.PassesFiles():
		return nil, errors.New("the nodes did not meet at a unix: address")
	case s.Dialer():
		return offer(s)
	default:
		return accept(s)
	}
}

func offer(s plugins.Session) (plugins.Link, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close() // a copy left open here would hide the peer's Close
	if err := s.Send([]byte(version), theirs); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	return newLink(ours)
}

func accept(s plugins.Session) (plugins.Link, error) {
	note, files, err := s.Recv()
	switch {
	case err != nil:
		return nil, err
	case string(note) != version:
		err = fmt.Errorf("the peer speaks %.32q, and we speak %q", note, version)
	case len(files) != 1:
		err = fmt.Errorf("the peer passed %d files instead of its socket", len(files))
	default:
		return newLink(files[0])
	}
	for _, f := range files {
		f.Close()
	}
	return nil, err
}

// socketPair holds the fork lock so that no child process inherits an end.
func socketPair() (a, b *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	unix.CloseOnExec(fds[0])
	unix.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "sockpair"), os.NewFile(uintptr(fds[1]), "sockpair"), nil
}
