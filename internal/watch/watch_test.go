package watch

import (
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type set interface {
	watch(fd int, write bool) error
	watchEach(fd int) error
	standing(fd int) bool
	forget(fd int)
	harvest(fired func(fd int))
	close()
}

// user drives a set as the engine does. A test holds mu to keep the set's
// goroutine from harvesting.
type user struct {
	*testing.T
	mu     sync.Mutex
	set    set
	fired  chan int
	report func(fd int) // sends to fired
}

func (u *user) ready() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.set.harvest(u.report)
}

func (u *user) watch(fd int, write bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if err := u.set.watch(fd, write); err != nil {
		u.Fatal(err)
	}
}

func (u *user) next() int {
	select {
	case fd := <-u.fired:
		return fd
	case <-time.After(20 * time.Second):
		u.Fatal("no descriptor was reported")
		return -1
	}
}

func (u *user) requireQuiet() {
	u.ready()
	require.Empty(u, u.fired)
}

func (u *user) sockets() (near, far int) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	require.NoError(u, err)
	u.Cleanup(func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		for _, fd := range fds {
			u.set.forget(fd)
			assert.NoError(u, unix.Close(fd))
		}
	})
	return fds[0], fds[1]
}

var oneByte = []byte{1}

func (u *user) put(fd int) {
	if _, err := unix.Write(fd, oneByte); err != nil {
		u.Error(err)
	}
}

func eachSet(t *testing.T, body func(*user)) {
	for name, open := range map[string]func(func()) (set, error){
		"native": func(ready func()) (set, error) { return newNative(ready) },
		"poll":   func(ready func()) (set, error) { return newPollSet(ready) },
	} {
		t.Run(name, func(t *testing.T) {
			u := &user{T: t, fired: make(chan int, 1024)}
			u.report = func(fd int) { u.fired <- fd }
			var err error
			u.set, err = open(u.ready)
			require.NoError(t, err)
			t.Cleanup(u.set.close)
			body(u)
		})
	}
}

func TestEachWatchReportsAReadableDescriptorOnce(t *testing.T) {
	eachSet(t, func(u *user) {
		near, far := u.sockets()
		u.watch(near, false)
		u.requireQuiet()
		u.put(far)
		require.Equal(u, near, u.next())
		u.put(far)
		u.requireQuiet()
		u.watch(near, false)
		require.Equal(u, near, u.next())
	})
}

func TestHangUpIsReportedOnce(t *testing.T) {
	eachSet(t, func(u *user) {
		near, far := u.sockets()
		u.watch(near, false)
		require.NoError(u, unix.Shutdown(far, unix.SHUT_RDWR))
		require.Equal(u, near, u.next())
		u.requireQuiet()
	})
}

func TestWatchReplacesTheEarlierOne(t *testing.T) {
	eachSet(t, func(u *user) {
		near, _ := u.sockets()
		u.watch(near, false)
		u.watch(near, true)
		require.Equal(u, near, u.next())

		u.mu.Lock()
		assert.NoError(u, u.set.watch(near, true))
		assert.NoError(u, u.set.watch(near, false))
		u.mu.Unlock()
		u.requireQuiet()
	})
}

func TestForgottenDescriptorIsNotReportedEvenInMidHarvest(t *testing.T) {
	eachSet(t, func(u *user) {
		a, b := u.sockets()
		u.mu.Lock()
		assert.NoError(u, u.set.watch(a, true))
		assert.NoError(u, u.set.watch(b, true))
		reports := 0
		u.set.harvest(func(int) {
			reports++
			u.set.forget(a)
			u.set.forget(b)
		})
		u.mu.Unlock()
		require.Equal(u, 1, reports)
		u.requireQuiet()
		u.watch(a, true)
		require.Equal(u, a, u.next())
	})
}

func TestOneHarvestReportsEverythingAndEndsThoughFiredWatchesAgain(t *testing.T) {
	eachSet(t, func(u *user) {
		want := map[int]bool{}
		for range 100 {
			a, b := u.sockets()
			want[a], want[b] = true, true
		}
		u.mu.Lock()
		defer u.mu.Unlock()
		for fd := range want {
			require.NoError(u, u.set.watch(fd, true))
		}
		got := map[int]bool{}
		u.set.harvest(func(fd int) {
			got[fd] = true
			assert.NoError(u, u.set.watch(fd, true))
		})
		require.Equal(u, want, got)
	})
}

func TestNoWakeUpIsLostWhenWritesRaceWithWatchAndHarvest(t *testing.T) {
	eachSet(t, func(u *user) {
		near, far := u.sockets()
		turn := make(chan struct{})
		var writer sync.WaitGroup
		writer.Go(func() {
			for range turn {
				u.put(far)
			}
		})
		defer writer.Wait()
		defer close(turn)
		for i := range 3000 {
			turn <- struct{}{}
			u.watch(near, false)
			if i%3 == 0 {
				u.ready()
			}
			require.Equal(u, near, u.next())
			_, err := unix.Read(near, make([]byte, 1))
			require.NoError(u, err)
		}
	})
}

func TestWakeUpAllocatesNothing(t *testing.T) {
	eachSet(t, func(u *user) {
		near, _ := u.sockets()
		require.Zero(u, testing.AllocsPerRun(50, func() {
			u.watch(near, true)
			<-u.fired
		}))
	})
}

func TestBadDescriptorIsAnError(t *testing.T) {
	eachSet(t, func(u *user) {
		require.ErrorIs(u, u.set.watch(1<<30, false), unix.EBADF)
	})
}

func TestClosedSetIsInert(t *testing.T) {
	eachSet(t, func(u *user) {
		near, far := u.sockets()
		u.watch(near, false)
		u.set.close()
		u.put(far)
		u.requireQuiet()
		require.ErrorIs(u, u.set.watch(near, false), os.ErrClosed)
	})
}

func TestSetCallsReadyAndNamesTheDescriptorInErrors(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	defer w.Close()

	var (
		mu sync.Mutex
		s  *Set
	)
	fired := make(chan int, 1)
	s, err = New(func() {
		mu.Lock()
		defer mu.Unlock()
		s.Harvest(func(fd int) { fired <- fd })
	})
	require.NoError(t, err)
	defer s.Close()

	fd := int(w.Fd())
	mu.Lock()
	assert.ErrorContains(t, s.Watch(-1, false), "watch descriptor -1")
	err = s.Watch(fd, true)
	mu.Unlock()
	require.NoError(t, err)
	require.Equal(t, fd, <-fired)
	mu.Lock()
	defer mu.Unlock()
	s.Forget(fd)
}

func TestAWatchOfEachArrivalReportsThemAllAndEndsWithAHangUp(t *testing.T) {
	eachSet(t, func(u *user) {
		near, far := u.sockets()
		renew := func() {
			u.mu.Lock()
			defer u.mu.Unlock()
			if !u.set.standing(near) {
				_, _, _ = unix.Recvfrom(near, make([]byte, 8), unix.MSG_DONTWAIT)
				assert.NoError(u, u.set.watchEach(near))
			}
		}
		for range 5 {
			renew()
			u.requireQuiet()
			u.put(far)
			require.Equal(u, near, u.next())
		}
		renew()
		require.NoError(u, unix.Shutdown(far, unix.SHUT_RDWR))
		require.Equal(u, near, u.next())
		u.mu.Lock()
		defer u.mu.Unlock()
		require.False(u, u.set.standing(near))
	})
}
