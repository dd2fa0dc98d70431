package pubsub

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

func TestASubscriberThatClosesOnAStalledConnectionStillLeaves(t *testing.T) {
	onEachPlugin(t, func(s scene) {
		here, there := s.node(), s.node()
		conn, _ := s.connect(here, there)
		p := s.listen(there, "", narrow)
		sub := s.adopt(SubscribeOn(s.ctx, here, conn, Options{Timeout: moment, AwaitPublisher: true}, "t"))
		require.NoError(s, conn.Suspend(s.ctx))
		require.NoError(s, sub.Close())
		require.NoError(s, conn.Resume(s.ctx))
		require.NoError(s, publishRange(s.ctx, p, "t", 0, 10, 8), "nobody is left to wait for")
	})
}

func TestAttemptsThatWereNotAnsweredInTimeLeaveNothingBehind(t *testing.T) {
	onEachPlugin(t, func(s scene) {
		here, there := s.node(), s.node()
		conn, back := s.connect(here, there)
		hasty := Options{AwaitPublisher: true, Timeout: time.Millisecond, MaxBackoff: time.Millisecond}
		_, err := SubscribeOn(s.briefly(), here, conn, hasty, "t")
		require.ErrorIs(s, err, context.DeadlineExceeded)
		require.NoError(s, conn.Flush(s.ctx))
		assert.LessOrEqual(s, back.Stats().UnmatchedMessages, 2, "one hello and its bye")

		p := s.listen(there, "", Config{})
		require.NoError(s, s.adopt(SubscribeOn(s.ctx, here, conn, Options{})).Close())
		s.eventually("the late answers are taken", func() bool {
			return p.Stats().Subscribers == 0 && conn.Stats().UnmatchedMessages == 0
		})
	})
}

func TestNoRequestFollowsTheBye(t *testing.T) {
	s := newScene(t, "tcp")
	here, there := s.node(), s.node()
	conn, back := s.connect(here, there)
	leaving := newSession(s.ctx, here, conn)
	send := func(context.Context) error { return leaving.lane.Send(s.ctx, makeTag(kindChange, leaving.id), nil) }
	require.NoError(t, leaving.within(s.ctx, patience, func(ctx context.Context) error {
		leaving.greeted = true
		leaving.cancel()
		leaving.release(false, moment)
		return send(ctx)
	}))
	assert.ErrorIs(t, leaving.within(s.ctx, patience, send), errEnded)
	for _, want := range []kind{kindChange, kindBye} {
		m, err := there.Space(mainSpace).On(back).RecvMessage(s.ctx, spindle.AnyTag)
		require.NoError(t, err)
		assert.Equal(t, makeTag(want, leaving.id), m.Tag)
	}
}
