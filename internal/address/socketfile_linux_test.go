package address

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestTheSocketIsNeverMoreOpenThanItsMode(t *testing.T) {
	defer unix.Umask(unix.Umask(0))
	path := socketPath(t)
	var (
		watcher sync.WaitGroup
		done    atomic.Bool
		seen    os.FileMode
	)
	watcher.Go(func() {
		for !done.Load() {
			if file, err := os.Lstat(path); err == nil {
				seen |= file.Mode().Perm()
			}
		}
	})
	for range 500 {
		l, err := listenFile(path, Access{Mode: 0o660})
		if !assert.NoError(t, err) || !assert.NoError(t, l.Close()) {
			break
		}
	}
	done.Store(true)
	watcher.Wait()
	assert.Zero(t, seen&^0o660, "%v", seen)
}

func TestAProgramsLockOnTheFolderDoesNotBlockARestart(t *testing.T) {
	path := socketPath(t)
	leaveStale(t, path)
	dir, err := os.Open(filepath.Dir(path))
	require.NoError(t, err)
	defer dir.Close()
	require.NoError(t, unix.Flock(int(dir.Fd()), unix.LOCK_EX))
	l, err := listenFile(path, Access{})
	require.NoError(t, err)
	requireServes(t, l, path)
	require.NoError(t, l.Close())
}

func TestTheModeIsNotSetThroughALink(t *testing.T) {
	for _, chmod := range []func(string, uint32) error{chmodSocket, chmodThroughProc} {
		path := socketPath(t)
		leaveStale(t, path)
		require.NoError(t, os.Symlink(path, path+"2"))
		require.NoError(t, chmod(path, 0o640))
		require.Error(t, chmod(path+"2", 0o666))
		file, err := os.Lstat(path)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o640), file.Mode().Perm())
	}
}
