package jobwire

import (
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestAnAbstractSocketIsListed(t *testing.T) {
	t.Setenv(EnvDir, "")
	var family uint16
	var listener *net.UnixListener
	for err := error(ErrTaken); err != nil; listener, err = Listen(family) {
		require.ErrorIs(t, err, ErrTaken)
		family = uint16(rand.N(1 << 16))
	}
	defer func() { assert.NoError(t, listener.Close()) }()
	assert.Equal(t, byte('@'), Address(family)[0])
	families, err := claimedFamilies()
	require.NoError(t, err)
	assert.Contains(t, families, family)
}

func TestAnotherUsersSocketIsRefused(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can make a socket as another user")
	}
	var fds [2]int
	made := make(chan error)
	go func() {
		runtime.LockOSThread() // for good: the raw call changes this thread alone
		const nobody, unchanged = 65534, ^uintptr(0)
		if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, nobody, unchanged); errno != 0 {
			made <- errno
			return
		}
		var err error
		fds, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		_, _, _ = unix.RawSyscall(unix.SYS_SETRESUID, unchanged, 0, unchanged) // the saved id allows it
		made <- err
	}()
	require.NoError(t, <-made)
	defer os.NewFile(uintptr(fds[1]), "theirs").Close()
	file := os.NewFile(uintptr(fds[0]), "ours")
	defer file.Close()
	socket, err := net.FileConn(file)
	require.NoError(t, err)
	defer socket.Close()
	assert.ErrorContains(t, CheckUser(socket.(*net.UnixConn)), "users 65534 and 0")
}
