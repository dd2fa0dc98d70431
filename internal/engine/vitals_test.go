package engine

import (
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// mutedLink never wakes the engine, like a socket that has been read dry into
// the link's own buffer. It is used under the engine's lock.
type mutedLink struct {
	scriptedLink
	sent []wire.Kind
}

func (l *mutedLink) Arm(bool) bool { return len(l.frames) == 0 }

func (l *mutedLink) Recv() (*plugins.Frame, error) {
	if len(l.frames) == 0 {
		return nil, nil
	}
	return l.scriptedLink.Recv()
}

func (l *mutedLink) Send(h plugins.Header, _ []byte) plugins.Result {
	l.sent = append(l.sent, wire.Kind(h.Op))
	return plugins.Sent
}

// muted returns an armed connection, and a function that makes frames arrive.
func muted(t *testing.T) (*Conn, *mutedLink, func(...plugins.Frame)) {
	e, err := New(Options{Poll: PollSleep, ConnBudget: 1 << 20, NodeBudget: 1 << 20, Logger: zerolog.Nop()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, e.Close(t.Context())) })
	link := &mutedLink{}
	c := e.NewConn(ConnOptions{Owner: make(endings, 2)})
	c.Start(link, 0)
	return c, link, func(frames ...plugins.Frame) {
		e.lock()
		defer e.mu.Unlock()
		require.True(t, e.sleep())
		link.frames = frames
	}
}

func TestALookAtAnArmedLinkStrandsNoFrame(t *testing.T) {
	c, _, arrive := muted(t)
	last := c.main.space.PostRecv(c.main, Match{Tag: 2 * turnFrames}, nil)
	arrive(repeat(2*turnFrames+1, func(i uint64) plugins.Frame { return frame(wire.Eager, 0, i, nil) })...)
	c.Vitals()
	_, err := last.Wait(t.Context())
	require.NoError(t, err)
}

func TestIdleCreditIsRefundedUnlessTheConnectionCloses(t *testing.T) {
	for _, closing := range []bool{false, true} {
		c, link, arrive := muted(t)
		arrive(frame(wire.Credit, 0, wire.Grant(1000, 0), nil))
		c.Vitals()
		want := []wire.Kind{wire.Refund}
		if closing {
			c.BeginClose()
			want = []wire.Kind{wire.Closing, wire.Fin}
		}
		c.e.lock()
		c.activity.movedAt -= trimAfter
		c.e.mu.Unlock()
		c.Vitals()
		c.e.lock()
		require.Equal(t, want, link.sent)
		c.e.mu.Unlock()
	}
}

func TestAPauseMayFollowOneThatOnlyThePeerHasFinished(t *testing.T) {
	c, link, arrive := muted(t)
	arrive(frame(wire.Pause, 0, 0, nil))
	c.e.lock()
	c.pause = pause{pausing: true, pauseSent: true, pauseSeen: true}
	c.e.mu.Unlock()
	c.Vitals()
	require.NoError(t, c.Err())
	require.False(t, c.Flowing())
	require.Equal(t, []wire.Kind{wire.Pause}, link.sent)
}
