package pubsub

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/fault"
	"github.com/spindle-go/spindle/plugins/memory"
	"github.com/spindle-go/spindle/plugins/tcp"
)

// socket returns an address that nobody else can take between two listeners.
func (s scene) socket() string {
	dir, err := os.MkdirTemp("", "pubsub") // TempDir's name can be too long for a socket
	require.NoError(s, err)
	s.Cleanup(func() { assert.NoError(s, os.RemoveAll(dir)) })
	return "unix:" + filepath.Join(dir, "s")
}

func TestCloseDeliversWhatIsQueuedWithoutWaitingForRecv(t *testing.T) {
	const total = 20_000
	onEachPlugin(t, func(s scene) {
		node := s.node()
		p := s.listen(node, loopback, Config{})
		sub := s.subscribe(p, Options{}, "t")
		require.NoError(s, publishRange(s.ctx, p, "t", 0, total, 64))
		require.NotZero(s, p.Stats().QueuedMessages)
		require.NoError(s, p.Close())
		require.NoError(s, p.Close())
		assert.ErrorIs(s, p.Publish(s.ctx, "t", nil), spindle.ErrClosed)
		require.NoError(s, node.Close())

		var count tally
		require.ErrorIs(s, count.follow(s.ctx, sub, total+1), ErrPublisherClosed)
		assert.Equal(s, tally{received: total}, count)
	})
}

func TestClosingEndsEveryCallThatWaits(t *testing.T) {
	for name, closeNodes := range map[string]bool{"the door": false, "the node": true} {
		t.Run(name, func(t *testing.T) {
			onEachPlugin(t, func(s scene) {
				node := s.node()
				p := s.listen(node, loopback, narrow)
				s.subscribe(p, Options{}, "t")
				idle := s.subscribe(p, Options{})
				require.NoError(s, publishRange(s.ctx, p, "t", 0, 2, 8))
				published := meanwhile(func() error { return p.Publish(s.ctx, "t", nil) })
				s.awaitWaiter(p)
				counted := meanwhile(func() error { return p.WaitSubscribers(s.ctx, 3) })
				received := meanwhile(func() error { _, err := idle.Recv(s.ctx); return err })
				assert.ErrorIs(s, p.WaitSubscribers(s.briefly(), 3), context.DeadlineExceeded)

				closers := []func() error{idle.Close, p.Close}
				if closeNodes {
					closers = []func() error{idle.node.Close, node.Close}
				}
				require.NoError(s, closers[0]())
				assert.ErrorIs(s, received(), spindle.ErrClosed)
				assert.ErrorIs(s, idle.Add(s.ctx, "t"), spindle.ErrClosed)
				require.NoError(s, closers[1]())
				assert.ErrorIs(s, counted(), spindle.ErrClosed)
				assert.ErrorIs(s, published(), spindle.ErrClosed)
				assert.Equal(s, closeNodes, p.Close() != nil, "only the node's end drops what is queued")
			})
		})
	}
}

func TestNothingIsPublishedOnceTheNodeBeginsToClose(t *testing.T) {
	s := newScene(t, "tcp")
	node := s.node()
	p := s.listen(node, "", Config{})
	// The lock keeps the publisher's own goroutine from being the first to know.
	p.mu.Lock()
	defer p.mu.Unlock()
	require.NoError(t, node.Close())
	_, err := p.admit(s.ctx, "t")
	assert.ErrorIs(t, err, spindle.ErrClosed)
}

func TestASubscriberComesBackAfterARestartWithItsPresentPatterns(t *testing.T) {
	onEachPlugin(t, func(s scene) {
		node, addr := s.node(), s.socket()
		p := s.listen(node, addr, Config{})
		sub := s.subscribe(p, Options{LastValue: true, MaxBackoff: moment}, "a", "b")
		require.NoError(s, sub.Remove(s.ctx, "b"))
		s.publish(p, "a", "before")
		require.NoError(s, p.Close())
		require.NoError(s, node.Close())
		require.ErrorIs(s, sub.Add(s.ctx, "c"), ErrBreak)

		// It comes back although nobody is in Recv.
		p = s.listen(s.node(), addr, Config{})
		require.NoError(s, p.WaitSubscribers(s.ctx, 1))
		for _, topic := range []string{"a", "b", "c"} {
			s.publish(p, topic, "after")
		}
		s.expect(sub, "a=before")
		s.fails(sub, ErrBreak, ErrPublisherClosed)
		s.expect(sub, "a=after", "c=after")
	})
}

func TestASubscriberComesBackAfterAPartitionWithTheLastValue(t *testing.T) {
	s, faults := newScene(t, "tcp"), fault.New(1)
	p := s.publisher(Config{})
	node := s.node(func(c *spindle.Config) { c.Instances = []plugins.Plugin{faults.Wrap(tcp.Plugin())} })
	sub := s.adopt(Subscribe(s.ctx, node, p.Addr(), Options{LastValue: true, MaxBackoff: moment}, "t"))
	admit, err := faults.Add(fault.Rule{Kind: fault.Refuse})
	require.NoError(t, err)
	mend, err := faults.Add(fault.Rule{Kind: fault.Cut})
	require.NoError(t, err)
	s.fails(sub, ErrBreak, spindle.ErrPeerLost)
	s.publish(p, "t", "missed")
	s.publish(p, "t", "latest")
	_, err = sub.Recv(s.briefly())
	require.ErrorIs(t, err, context.DeadlineExceeded, "a break is told once")

	mend()
	admit()
	s.expect(sub, "!t=latest")
	s.publish(p, "t", "live")
	s.expect(sub, "t=live")
}

func TestAttemptsBackOffWithJitter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, network := newScene(t, "memory"), memory.New()
		simulated := func(c *spindle.Config) { c.Instances, c.Poll = []plugins.Plugin{network}, spindle.PollSleep }
		server := s.node(simulated)
		full := s.listen(server, "memory://feed", Config{MaxSubscribers: 1})
		s.adopt(Subscribe(s.ctx, s.node(simulated), full.Addr(), Options{}))
		attempts := make(chan time.Time, 1000)
		synctest.Wait()
		server.Subscribe(func(e spindle.Event) {
			if _, ok := e.(spindle.Connected); ok {
				attempts <- time.Now()
			}
		})
		ctx, cancel := context.WithTimeout(s.ctx, 30*time.Second)
		defer cancel()
		_, err := Subscribe(ctx, s.node(simulated), full.Addr(), Options{AwaitPublisher: true})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorIs(t, err, ErrFull)

		late := map[time.Duration]bool{}
		for i, last := 0, <-attempts; len(attempts) != 0; i++ {
			at := <-attempts
			mean := min(firstBackoff<<min(i, 20), 2*time.Second)
			assert.InDelta(t, mean, at.Sub(last), float64(mean/2+5*time.Millisecond))
			if mean == 2*time.Second {
				late[at.Sub(last)] = true
			}
			last = at
		}
		assert.Greater(t, len(late), 3)
	})
}

func TestTheFirstAttemptFailsAtOnceUnlessItIsToAwaitThePublisher(t *testing.T) {
	s := newScene(t, "tcp")
	node, addr := s.node(), s.socket()
	_, err := Subscribe(s.ctx, node, addr, Options{})
	require.ErrorContains(t, err, addr)
	_, err = Subscribe(s.briefly(), node, addr, Options{AwaitPublisher: true})
	require.ErrorIs(t, err, context.DeadlineExceeded)

	var sub *Subscriber
	subscribed := meanwhile(func() (err error) {
		sub, err = Subscribe(s.ctx, node, addr, Options{AwaitPublisher: true}, "t")
		return err
	})
	p := s.listen(s.node(), addr, Config{})
	err = subscribed()
	s.adopt(sub, err)
	s.publish(p, "t", "1")
	s.expect(sub, "t=1")
}

func TestAWrongKeyIsNotTriedAgain(t *testing.T) {
	s := newScene(t, "tcp")
	keyed := func(key string) *spindle.Node { return s.node(func(c *spindle.Config) { c.Key = key }) }
	p := s.listen(keyed("the publisher's own key"), loopback, Config{})
	_, err := Subscribe(s.ctx, keyed("the key of somebody else"), p.Addr(), Options{AwaitPublisher: true})
	assert.ErrorIs(t, err, spindle.ErrUnauthorized)
}

func TestNoPluginInCommonIsNotTriedAgain(t *testing.T) {
	s := newScene(t, "tcp")
	p := s.listen(s.node(), loopback, Config{})
	stranger := s.node(func(c *spindle.Config) { c.Plugins = []string{"self"} })
	_, err := Subscribe(s.ctx, stranger, p.Addr(), Options{AwaitPublisher: true})
	assert.ErrorIs(t, err, spindle.ErrNoPlugin)
	assert.NoError(t, s.ctx.Err())
}

func TestAFullPublisherRefusesUntilASubscriberLeaves(t *testing.T) {
	s := newScene(t, "tcp")
	p := s.publisher(Config{MaxSubscribers: 1})
	first := s.subscribe(p, Options{})
	_, err := Subscribe(s.ctx, s.node(), p.Addr(), Options{})
	require.ErrorIs(t, err, ErrFull)
	require.NoError(t, first.Close())
	s.subscribe(p, Options{AwaitPublisher: true})
}
