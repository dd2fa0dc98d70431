package address

import (
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// socketPath is shorter than t.TempDir, whose name may not fit a socket's.
func socketPath(t *testing.T) string {
	dir, err := os.MkdirTemp("", "spindle")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	return dir + "/s"
}

// bindOnly returns a socket that is bound to path and does not listen.
func bindOnly(t *testing.T, path string, kind int) *os.File {
	t.Helper()
	fd, err := newSocket(kind)
	require.NoError(t, err)
	sock := os.NewFile(uintptr(fd), path)
	t.Cleanup(func() { sock.Close() })
	require.NoError(t, unix.Bind(fd, &unix.SockaddrUnix{Name: path}))
	return sock
}

func leaveStale(t *testing.T, path string) {
	t.Helper()
	require.NoError(t, bindOnly(t, path, unix.SOCK_STREAM).Close())
}

func requireServes(t *testing.T, l net.Listener, path string) {
	t.Helper()
	dialled, err := net.Dial("unix", path)
	require.NoError(t, err)
	defer dialled.Close()
	accepted, err := l.Accept()
	require.NoError(t, err)
	accepted.Close()
}

func TestOfManyStartersAtOnceExactlyOneGetsTheSocket(t *testing.T) {
	path := socketPath(t)
	for round := range 100 {
		if round%4 != 0 {
			leaveStale(t, path)
		}
		var starters sync.WaitGroup
		winners := make(chan net.Listener, 4)
		for range cap(winners) {
			starters.Go(func() {
				if l, err := listenFile(path, Access{Mode: 0o600}); err == nil {
					winners <- l
				} else {
					assert.ErrorIs(t, err, unix.EADDRINUSE)
				}
			})
		}
		starters.Wait()
		require.Len(t, winners, 1)
		l := <-winners
		requireServes(t, l, path)
		require.NoError(t, l.Close())
		left, err := os.ReadDir(filepath.Dir(path))
		require.NoError(t, err)
		require.Empty(t, left)
	}
}

func TestAStarterWaitsForTheOneBeforeIt(t *testing.T) {
	path := socketPath(t)
	first, err := lockName(path)
	require.NoError(t, err)
	defer first.Close()
	second, err := os.Open(filepath.Dir(path))
	require.NoError(t, err)
	defer second.Close()
	for _, want := range []bool{false, true} {
		locked, err := tryLock(second, filepath.Base(path))
		require.NoError(t, err)
		assert.Equal(t, want, locked)
		first.Close()
	}
}

func TestOnlyAStaleSocketIsReplaced(t *testing.T) {
	for name, put := range map[string]func(path string){
		"a file":   func(path string) { require.NoError(t, os.WriteFile(path, nil, 0o600)) },
		"a folder": func(path string) { require.NoError(t, os.Mkdir(path, 0o700)) },
		"a pipe":   func(path string) { require.NoError(t, unix.Mkfifo(path, 0o600)) },
		"a link to a stale socket": func(path string) {
			leaveStale(t, path+"2")
			require.NoError(t, os.Symlink(path+"2", path))
		},
		"a socket that does not listen yet": func(path string) { bindOnly(t, path, unix.SOCK_STREAM) },
		"a datagram socket":                 func(path string) { bindOnly(t, path, unix.SOCK_DGRAM) },
	} {
		path := socketPath(t)
		put(path)
		before, err := os.Lstat(path)
		require.NoError(t, err)
		_, err = listenFile(path, Access{})
		require.ErrorIs(t, err, unix.EADDRINUSE, name)
		after, err := os.Lstat(path)
		require.NoError(t, err, name)
		assert.True(t, os.SameFile(before, after), name)
	}
}

func TestCloseSparesASocketThatHasTakenThePath(t *testing.T) {
	path := socketPath(t)
	old, err := listenFile(path, Access{})
	require.NoError(t, err)
	require.NoError(t, os.Remove(path))
	current, err := listenFile(path, Access{})
	require.NoError(t, err)
	require.NoError(t, old.Close())
	requireServes(t, current, path)

	require.NoError(t, os.Remove(path))
	assert.NoError(t, current.Close())
}

func TestTheModeIsSetWhateverTheUmask(t *testing.T) {
	defer unix.Umask(unix.Umask(0o027))
	for given, want := range map[os.FileMode]os.FileMode{0: 0o750, 0o600: 0o600, 0o666: 0o666} {
		l, err := listenFile(socketPath(t), Access{Mode: given})
		require.NoError(t, err)
		file, err := os.Lstat(l.Addr().String())
		require.NoError(t, err)
		assert.Equal(t, want, file.Mode().Perm())
		require.NoError(t, l.Close())
	}
}

func TestAGroupIsANumberOrAKnownName(t *testing.T) {
	gid, err := lookupGroup("4242")
	require.NoError(t, err)
	assert.Equal(t, 4242, gid)
	for _, bad := range []string{"spindle-no-such-group", "4294967295", "99999999999", "1.5"} {
		_, err := listenFile(socketPath(t), Access{Group: bad})
		assert.ErrorContains(t, err, "SPINDLE_SOCKET_GROUP")
		assert.ErrorContains(t, err, bad)
	}
	first, err := user.LookupGroupId("0")
	if err != nil {
		t.Skipf("group 0 has no name here: %v", err)
	}
	gid, err = lookupGroup(first.Name)
	require.NoError(t, err)
	assert.Equal(t, first.Gid, strconv.Itoa(gid))
}
