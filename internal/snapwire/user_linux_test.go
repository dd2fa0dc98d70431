package snapwire

import (
	"io"
	"net"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// asNobody runs f on a thread that has become another user's, and ends with it.
func asNobody(t *testing.T, f func() error) {
	if os.Geteuid() != 0 {
		t.Skip("only root can become another user")
	}
	const nobody, unchanged = 65534, ^uintptr(0)
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, nobody, unchanged); errno != 0 {
			result <- errno
			return
		}
		result <- f()
	}()
	require.NoError(t, <-result)
}

func TestAnotherUserGetsNothing(t *testing.T) {
	s, _ := serving(t, named("n"))
	address := s.address()
	var c *net.UnixConn
	asNobody(t, func() (err error) {
		c, err = net.DialUnix("unix", nil, address)
		return err
	})
	defer func() { _ = c.Close() }()
	_ = write(c, Request{}) // it may have hung up already
	answer, _ := io.ReadAll(c)
	assert.Empty(t, answer)
}

func TestAnotherUsersSocketIsNotBelieved(t *testing.T) {
	t.Setenv(envScope, t.TempDir())
	s := Socket{1, "key"}
	address := s.address()
	var l net.Listener
	asNobody(t, func() (err error) {
		l, err = net.ListenUnix("unix", address)
		return err
	})
	defer l.Close()
	_, err := s.Ask(t.Context(), Request{})
	assert.ErrorIs(t, err, ErrStranger)
}
