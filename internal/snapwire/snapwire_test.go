package snapwire

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/snapshot"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func named(name string) func(context.Context, Request) Reply {
	return func(context.Context, Request) Reply { return Reply{Processes: []snapshot.Process{{Name: name}}} }
}

// serving starts a server in a scope of the test's own.
func serving(t *testing.T, answer func(context.Context, Request) Reply) (Socket, func()) {
	t.Setenv(envScope, t.TempDir())
	id := rand.Text()
	stop, err := Serve(id, answer)
	require.NoError(t, err)
	t.Cleanup(stop)
	return Socket{os.Getpid(), KeyOf(id)}, stop
}

func dial(t *testing.T, s Socket) *net.UnixConn {
	c, err := net.DialUnix("unix", nil, s.address())
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	require.NoError(t, c.SetDeadline(time.Now().Add(time.Minute)))
	return c
}

func TestANodeIsFoundInItsScopeUntilItStops(t *testing.T) {
	s, stop := serving(t, named("n"))
	dial(t, s) // whose other end has the socket's name too
	all, err := s.Ask(t.Context(), Request{})
	require.NoError(t, err)
	assert.Equal(t, "n", all[0].Name)
	listed := func() []Socket {
		found, err := List()
		require.NoError(t, err)
		return found
	}
	assert.Equal(t, []Socket{s}, listed())
	t.Run("elsewhere", func(t *testing.T) {
		t.Setenv(envScope, t.TempDir())
		assert.Empty(t, listed())
	})
	stop()
	_, err = s.Ask(t.Context(), Request{})
	assert.ErrorIs(t, err, ErrGone)
}

func TestSocketsLeaveTheProgramItsDescriptors(t *testing.T) {
	var limit unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 8 * descriptorShare, Max: limit.Max}))
	defer func() { assert.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }()
	var stop func()
	for range 8 {
		_, stop = serving(t, named("n"))
	}
	_, err := Serve(rand.Text(), named("n"))
	require.ErrorContains(t, err, "8 nodes of this process")
	stop()
	serving(t, named("n"))
}

func TestABadRequestIsToldWhy(t *testing.T) {
	s, _ := serving(t, named("n"))
	for request, want := range map[string]string{
		`{"version":2,"body":[]}` + "\n":     "versions 2 and 1",
		"hello\n":                            "malformed",
		strings.Repeat("x", maxRequestBytes): "longer than",
	} {
		c := dial(t, s)
		_, err := io.WriteString(c, request)
		require.NoError(t, err)
		reply, err := read[Reply](c, maxReplyBytes)
		require.NoError(t, err)
		assert.Contains(t, reply.Error, want)
		assert.Empty(t, reply.Processes)
	}
}

func TestNoClientHoldsUpStop(t *testing.T) {
	asked := make(chan struct{}, maxClients)
	s, stop := serving(t, func(ctx context.Context, r Request) Reply {
		asked <- struct{}{}
		<-ctx.Done()
		return named(strings.Repeat("x", 1<<20))(ctx, r)
	})
	// Half wait for a gathering, and half never read.
	for i := range maxClients {
		require.NoError(t, write(dial(t, s), Request{Gather: time.Duration(i%2) * time.Hour}))
		<-asked
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := s.Ask(ctx, Request{})
	assert.ErrorIs(t, err, ErrSilent)
	start := time.Now()
	stop()
	assert.Less(t, time.Since(start), replyTime/2, "it has waited for the clients' time to run out")
}
