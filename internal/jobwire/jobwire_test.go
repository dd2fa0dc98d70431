package jobwire

import (
	"context"
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// answered asks a launcher that reads one line, writes text and hangs up.
func answered(t *testing.T, text string) error {
	ours, theirs := net.Pipe()
	defer ours.Close()
	go func() {
		defer theirs.Close()
		_, _ = NewConn[Reply, Request](theirs).Recv()
		_, _ = io.WriteString(theirs, text)
	}()
	_, err := Ask(t.Context(), NewConn[Request, Reply](ours), Request{Op: Describe})
	return err
}

func TestAWrongAnswerIsAClearError(t *testing.T) {
	assert.ErrorIs(t, answered(t, `{"version":2,"body":[1]}`), ErrVersion)
	assert.ErrorIs(t, answered(t, `{}`), ErrVersion)
	assert.ErrorIs(t, answered(t, ""), ErrGone)
	assert.ErrorContains(t, answered(t, "HTTP/1.1 400\n"), "malformed")
	assert.ErrorContains(t, answered(t, `{"version":1,"body":{}}`), "incomplete")
	assert.EqualError(t, answered(t, `{"version":1,"body":{"error":"no"}}`), "no")
	assert.ErrorIs(t, answered(t, strings.Repeat(" ", maxMessageBytes+1)), errTooLong)
	assert.NoError(t, answered(t, `{"version":1,"body":{"launch":{},"news":1}}`))
}

func ownFolder(t *testing.T) {
	dir, err := os.MkdirTemp("", "wire") // short enough for a socket
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	t.Setenv(EnvDir, dir)
}

func TestAFamilyIsClaimedOnceAndUntilItsListenerCloses(t *testing.T) {
	ownFolder(t)
	listener, err := Listen(7)
	require.NoError(t, err)
	_, err = Listen(7)
	assert.ErrorIs(t, err, ErrTaken)
	families, err := claimedFamilies()
	assert.NoError(t, err)
	assert.Equal(t, []uint16{7}, families)

	require.NoError(t, listener.Close())
	_, err = Dial(t.Context(), Address(7))
	assert.ErrorIs(t, err, ErrGone)
}

func TestAListSkipsDeadLaunchersAndNamesSilentOnes(t *testing.T) {
	ownFolder(t)
	dead, err := Listen(1)
	require.NoError(t, err)
	dead.SetUnlinkOnClose(false)
	require.NoError(t, dead.Close())
	launches, err := List(t.Context())
	assert.NoError(t, err)
	assert.Empty(t, launches)

	silent, err := Listen(2)
	require.NoError(t, err)
	defer func() { assert.NoError(t, silent.Close()) }()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	accepted := make(chan net.Conn, 1)
	go func() {
		c, _ := silent.Accept()
		accepted <- c
		cancel()
	}()
	_, err = List(ctx)
	assert.ErrorContains(t, err, "family 2")
	(<-accepted).Close()
}
