package stream

import (
	"context"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

func TestAnErrorSaysEachThingOnce(t *testing.T) {
	r := newRig(t, spindle.Config{})
	_, err := Listen(r.client, r.addr)
	require.ErrorIs(t, err, syscall.EADDRINUSE)
	assert.EqualError(t, err, "listen spindle "+r.addr+": bind: address already in use")

	_, err = Dial(t.Context(), r.client, "nowhere")
	require.ErrorContains(t, err, "dial spindle nowhere: bad address")
	_, err = Dial(t.Context(), r.client, "http://"+r.addr)
	require.Error(t, err)
	assert.Equal(t, 1, strings.Count(err.Error(), r.addr), err)

	require.NoError(t, r.client.Close())
	_, err = Listen(r.client, loopback)
	assert.EqualError(t, err, "listen spindle "+loopback+": the node is closed")
	assert.ErrorIs(t, err, net.ErrClosed)
	assert.ErrorIs(t, err, spindle.ErrClosed)
}

func TestGivingUpOnANodeWithoutStreamsSaysWhatItLacks(t *testing.T) {
	server, client := open(t, spindle.Config{}), open(t, spindle.Config{})
	l, err := server.Listen(loopback)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	dialled := inBackground(func() error { _, err := Dial(ctx, client, l.Addr()); return err })
	_, err = server.Space(mainSpace).Probe(ctx, spindle.AnyTag)
	require.NoError(t, err)
	cancel()
	err = <-dialled
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorContains(t, err, "has it called stream.Listen?")
}
