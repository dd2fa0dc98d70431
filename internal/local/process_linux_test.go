package local

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// ownPeer is what the kernel says of a socket whose other end is this process.
func ownPeer(t *testing.T) *Process {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	p := PeerOf(pair[0])
	require.NoError(t, errors.Join(unix.Close(pair[0]), unix.Close(pair[1])))
	require.Equal(t, &Process{UID: os.Geteuid(), GID: os.Getegid(), PID: os.Getpid()}, p)
	return p
}

func TestOnlyOurOwnUIDIsTheSameUser(t *testing.T) {
	p := ownPeer(t)
	if standsForOthers(p.UID) {
		t.Skip("this process's own user cannot be told from an unmapped one")
	}
	require.True(t, p.SameUser())
	require.False(t, (&Process{UID: p.UID + 1}).SameUser())
	require.False(t, (*Process)(nil).SameUser())
}

// In a user namespace without a map every user has the overflow uid, so equal uids
// prove nothing.
func TestAnUnmappedUIDIsRefusedThoughItEqualsOurs(t *testing.T) {
	const inside = "LOCAL_TEST_UNMAPPED"
	if os.Getenv(inside) != "" {
		require.False(t, ownPeer(t).SameUser())
		return
	}
	self, err := os.Executable()
	require.NoError(t, err)
	var output bytes.Buffer
	child := exec.CommandContext(t.Context(), self, "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env, child.Stdout, child.Stderr = append(os.Environ(), inside+"=1"), &output, &output
	child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}
	if err := child.Start(); err != nil {
		t.Skipf("cannot start this program in a user namespace: %v", err)
	}
	require.NoError(t, child.Wait(), "%s", &output)
	require.Contains(t, output.String(), "--- PASS: "+t.Name())
}
