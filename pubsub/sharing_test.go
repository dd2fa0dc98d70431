package pubsub

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

func TestPublishersOnOneNodeAreToldApartByAddress(t *testing.T) {
	onEachPlugin(t, func(s scene) {
		here, there := s.node(), s.node()
		a, b := s.listen(there, loopback, Config{}), s.listen(there, s.socket(), Config{})
		s.publish(a, "t", "a")
		s.publish(b, "t", "b")
		s.expect(s.adopt(Subscribe(s.ctx, here, a.Addr(), withLast, "t")), "!t=a")
		s.expect(s.adopt(Subscribe(s.ctx, here, b.Addr(), withLast, "t")), "!t=b")

		other, _ := s.connect(here, there)
		s.expect(s.adopt(SubscribeOn(s.ctx, here, other, withLast, "t")), "!t=a")
		s.publish(s.listen(there, "", Config{}), "t", "no address")
		s.expect(s.adopt(SubscribeOn(s.ctx, here, other, withLast, "t")), "!t=no address")
		_, err := Listen(there, "", Config{})
		require.ErrorContains(s, err, "already")

		// A connection to a closed publisher's address gets no other's feed.
		toB, err := here.Dial(s.ctx, b.Addr())
		require.NoError(s, err)
		require.NoError(s, b.Close())
		_, err = SubscribeOn(s.ctx, here, toB, withLast, "t")
		require.ErrorIs(s, err, ErrNoPublisher)
		s.publish(s.listen(there, b.Addr(), Config{}), "t", "b again")
		s.expect(s.adopt(SubscribeOn(s.ctx, here, toB, withLast, "t")), "!t=b again")
	})
}

func TestSubscribersShareAConnectionInBothDirections(t *testing.T) {
	const total = 10_000
	onEachPlugin(t, func(s scene) {
		nodes := [2]*spindle.Node{s.node(), s.node()}
		var conns [2]*spindle.Conn
		conns[0], conns[1] = s.connect(nodes[0], nodes[1])
		var jobs []func() error
		for i, node := range nodes {
			p := s.listen(nodes[1-i], "", Config{})
			stalled := s.adopt(SubscribeOn(s.ctx, node, conns[i], Options{}, "stalled"))
			require.NoError(s, publishRange(s.ctx, p, "stalled", 0, 100, 10_000))
			defer func() { require.NoError(s, new(tally).follow(s.ctx, stalled, 100)) }()
			for range 2 {
				sub := s.adopt(SubscribeOn(s.ctx, node, conns[i], Options{}, "t"))
				jobs = append(jobs, meanwhile(func() error { return new(tally).follow(s.ctx, sub, total) }))
			}
			jobs = append(jobs, meanwhile(func() error { return publishRange(s.ctx, p, "t", 0, total, 64) }))
		}
		for _, wait := range jobs {
			require.NoError(s, wait())
		}
	})
}

func TestANodeSubscribesToItself(t *testing.T) {
	s := newScene(t, "self")
	node := s.node()
	p := s.listen(node, loopback, Config{})
	sub := s.adopt(Subscribe(s.ctx, node, p.Addr(), Options{}, "t"))
	require.NoError(t, publishRange(s.ctx, p, "t", 0, 10_000, 64))
	require.NoError(t, new(tally).follow(s.ctx, sub, 10_000))
}

func TestCloseLeavesABorrowedConnectionOpenAndEmpty(t *testing.T) {
	onEachPlugin(t, func(s scene) {
		here, there := s.node(), s.node()
		conn, back := s.connect(here, there)
		p := s.listen(there, "", Config{})
		sub := s.adopt(SubscribeOn(s.ctx, here, conn, Options{}, "t"))
		require.NoError(s, publishRange(s.ctx, p, "t", 0, 100, 10_000))
		require.NoError(s, sub.Close())
		s.fails(sub, spindle.ErrClosed)
		assert.Zero(s, p.Stats().Subscribers)
		require.NoError(s, p.Close())

		require.NoError(s, back.Flush(s.ctx))
		assert.NoError(s, conn.Err())
		assert.Zero(s, conn.Stats().UnmatchedMessages)
	})
}

func TestCloseEndsAConnectionThatItDialled(t *testing.T) {
	s := newScene(t, "tcp")
	p := s.publisher(Config{})
	sub := s.subscribe(p, Options{})
	conn, err := p.listener.Accept(s.ctx)
	require.NoError(t, err)
	require.NoError(t, sub.Close())
	s.eventually("the connection ends", func() bool { return conn.Err() != nil })
}

func TestOnABorrowedConnectionASubscriberOutlivesThePublisherButNotTheConnection(t *testing.T) {
	onEachPlugin(t, func(s scene) {
		here, there := s.node(), s.node()
		conn, back := s.connect(here, there)
		p := s.listen(there, "", Config{})
		sub := s.adopt(SubscribeOn(s.ctx, here, conn, Options{}, "t"))
		require.NoError(s, p.Close())
		require.ErrorIs(s, sub.Add(s.ctx, "u"), ErrBreak)
		s.fails(sub, ErrBreak, ErrPublisherClosed)

		p = s.listen(there, "", Config{})
		require.NoError(s, p.WaitSubscribers(s.ctx, 1))
		s.publish(p, "u", "1")
		s.expect(sub, "u=1")
		back.Abort()
		for range 2 {
			_, err := sub.Recv(s.ctx)
			require.ErrorIs(s, err, spindle.ErrPeerLost)
			assert.NotErrorIs(s, err, ErrBreak)
		}
	})
}

func TestAPeerWithoutAPublisherGivesAnErrorInTime(t *testing.T) {
	s := newScene(t, "tcp")
	here := s.node()
	conn, _ := s.connect(here, s.node())
	_, err := SubscribeOn(s.ctx, here, conn, Options{Timeout: moment})
	assert.ErrorIs(t, err, ErrNoPublisher)
	assert.NoError(t, conn.Err())
}
