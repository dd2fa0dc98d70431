package pubsub

import (
	"cmp"
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

// narrow is full after one message on its way, and one in the queue.
var narrow = Config{QueueBytes: 1, WindowBytes: 1}

func TestAPublishThatGivesUpWaitingHasDoneNothing(t *testing.T) {
	onEachPlugin(t, func(s scene) {
		p := s.publisher(narrow)
		quick, slow := s.subscribe(p, Options{}, ">"), s.subscribe(p, Options{}, "t")
		s.publish(p, "t", "1")
		s.publish(p, "t", "2")
		s.expect(quick, "t=1", "t=2")
		require.ErrorIs(s, p.Publish(s.briefly(), "t", []byte("never")), context.DeadlineExceeded)
		assert.EqualValues(s, 2, p.Stats().Published)

		s.publish(p, "other", "a topic that the slow one does not want")
		assert.Equal(s, "other", s.recv(quick).Topic)
		late := s.subscribe(p, withLast, "t")
		s.expect(late, "!t=2")

		published := meanwhile(func() error { return p.Publish(s.ctx, "t", []byte("3")) })
		s.expect(slow, "t=1", "t=2", "t=3")
		require.NoError(s, published())
		s.expect(quick, "t=3")
	})
}

func TestAWaitingPublishGoesOnWhenTheSlowSubscriberIsOutOfItsWay(t *testing.T) {
	for name, release := range map[string]func(scene, *Subscriber){
		"it closes":      func(s scene, sub *Subscriber) { require.NoError(s, sub.Close()) },
		"its node does":  func(s scene, sub *Subscriber) { require.NoError(s, sub.node.Close()) },
		"it is not keen": func(s scene, sub *Subscriber) { require.NoError(s, sub.Remove(s.ctx, "t")) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "tcp")
			p := s.publisher(narrow)
			sub := s.subscribe(p, Options{}, "t")
			require.NoError(t, publishRange(s.ctx, p, "t", 0, 2, 8))
			published := meanwhile(func() error { return p.Publish(s.ctx, "t", nil) })
			s.awaitWaiter(p)
			release(s, sub)
			require.NoError(t, published())
		})
	}
}

func (s scene) awaitWaiter(p *Publisher) {
	s.eventually("a call waits", func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return len(p.waiters.waiting) != 0
	})
}

func TestDroppingTellsExactlyHowManyAndLeavesFreshMessages(t *testing.T) {
	const queue, window = 64 << 10, 32 << 10
	for _, size := range []int{64, 9000, 100_000} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			onEachPlugin(t, func(s scene) {
				p := s.publisher(Config{Policy: DropOldest, QueueBytes: queue, WindowBytes: window})
				sub, total := s.subscribe(p, Options{}, "t"), uint64(2<<20/size)
				require.NoError(s, publishRange(s.ctx, p, "t", 0, total, size))
				assert.Less(s, p.Stats().QueuedBytes, queue+size+6)

				var count tally
				for count.dropped == 0 {
					require.NoError(s, count.follow(s.ctx, sub, count.next()+1))
				}
				assert.LessOrEqual(s, int(count.received-1), (window+frameBytes)/size+1, "stale messages")
				assert.LessOrEqual(s, int(total-count.next()), queue/size, "after the gap, only the newest are left")
				require.NoError(s, count.follow(s.ctx, sub, total))
				assert.Equal(s, total, count.received+count.dropped)
				assert.Equal(s, p.Stats().Dropped, count.dropped)
			})
		})
	}
}

func TestEveryGapIsExactUnderSteadyOverload(t *testing.T) {
	const total = 10_000
	onEachPlugin(t, func(s scene) {
		for _, config := range []Config{narrow, {QueueBytes: 40_000, WindowBytes: 1 << 20}} {
			config.Policy = DropOldest
			p := s.publisher(config)
			sub := s.subscribe(p, Options{}, "t")
			published := meanwhile(func() (err error) {
				for n := uint64(0); n < total && err == nil; n += 100 {
					err = cmp.Or(publishRange(s.ctx, p, "t", n, n+1, 50_000), publishRange(s.ctx, p, "t", n+1, n+100, 8+int(n)/10))
				}
				return err
			})
			var count tally
			require.NoError(s, count.follow(s.ctx, sub, total))
			require.NoError(s, published())
			assert.Equal(s, p.Stats().Dropped, count.dropped)
		}
	})
}

func TestDisconnectingTellsWhyAndSparesTheOthers(t *testing.T) {
	const total = 200
	// The second window is more than the connection takes, so a send is cut short.
	for _, window := range []int{32 << 10, 1 << 30} {
		t.Run(fmt.Sprint(window), func(t *testing.T) {
			onEachPlugin(t, func(s scene) {
				p := s.publisher(Config{Policy: Disconnect, QueueBytes: 100_000, WindowBytes: window})
				tight := s.node(func(c *spindle.Config) { c.ConnBudget = 256 << 10 })
				slow := s.adopt(Subscribe(s.ctx, tight, p.Addr(), Options{}, "t"))
				quick := s.subscribe(p, Options{}, "t")
				var kept, lost tally
				cutAt := uint64(0)
				for n := range uint64(total) {
					require.NoError(s, publishRange(s.ctx, p, "t", n, n+1, 40_000))
					require.NoError(s, kept.follow(s.ctx, quick, n+1))
					if cutAt == 0 && p.Stats().Disconnected == 1 {
						cutAt = n + 1
					}
				}
				assert.Equal(s, tally{received: total}, kept)
				err := lost.follow(s.ctx, slow, total)
				require.ErrorIs(s, err, ErrSlow)
				assert.NotErrorIs(s, err, ErrBreak)
				assert.Equal(s, cutAt, lost.received+lost.dropped)
				s.fails(slow, ErrSlow)
				assert.ErrorIs(s, slow.Add(s.ctx, "u"), ErrSlow)
				require.NoError(s, slow.Close())
				assert.Equal(s, 1, p.Stats().Subscribers)
			})
		})
	}
}
