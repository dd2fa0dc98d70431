package pubsub

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

func TestEachSubscriberGetsItsTopicsAndAMessageOnlyOnce(t *testing.T) {
	onEachPlugin(t, func(s scene) {
		p := s.publisher(Config{})
		s.publish(p, "fx.EUR.USD", "too early")
		exact := s.subscribe(p, Options{}, "fx.EUR.USD", "end")
		overlapping := s.subscribe(p, Options{}, "fx.>", "fx.*.USD", "fx.EUR.USD", "fx.>", "end")
		oneWord := s.subscribe(p, Options{}, "*")
		for i, topic := range []string{"fx.EUR.USD", "fx", "fx.EUR", "gold.USD", "end"} {
			s.publish(p, topic, fmt.Sprint(i))
		}
		s.expect(exact, "fx.EUR.USD=0", "end=4")
		s.expect(overlapping, "fx.EUR.USD=0", "fx.EUR=2", "end=4")
		s.expect(oneWord, "fx=1", "end=4")
		assert.Equal(s, PublisherStats{Subscribers: 3, Published: 6, RetainedBytes: 49}, p.Stats())
	})
}

func TestPatternsCanBeAddedAndRemovedWhileRecvWaits(t *testing.T) {
	onEachPlugin(t, func(s scene) {
		p := s.publisher(Config{})
		sub := s.subscribe(p, Options{})
		var first Message
		received := meanwhile(func() (err error) { first, err = sub.Recv(s.ctx); return err })
		s.publish(p, "a", "0")
		require.NoError(s, sub.Add(s.ctx, "a", "b.*"))
		s.publish(p, "a", "1")
		require.NoError(s, received())
		assert.Equal(s, "1", string(first.Data))

		require.ErrorIs(s, sub.Add(s.ctx, "c", "d..e"), ErrTopic)
		require.ErrorIs(s, sub.Remove(s.ctx, "b.*", ""), ErrTopic)
		require.NoError(s, sub.Remove(s.ctx, "a", "never.added"))
		s.publish(p, "a", "2")
		s.publish(p, "c", "3")
		s.publish(p, "b.x", "4")
		s.expect(sub, "b.x=4")
	})
}

func TestTheLargestSetOfPatternsWorks(t *testing.T) {
	s := newScene(t, "tcp")
	var patterns []string
	for i := range maxPatterns {
		patterns = append(patterns, fmt.Sprintf("%064d", i))
	}
	p := s.publisher(Config{})
	sub := s.subscribe(p, Options{}, patterns...)
	require.ErrorIs(t, sub.Add(s.ctx, "one.more"), ErrTopic)
	s.publish(p, patterns[4000], "x")
	s.expect(sub, patterns[4000]+"=x")
}

func TestMessagesOfEverySizeArriveWholeAndInOrder(t *testing.T) {
	const fits = frameBytes - recordHeader - 1
	sizes := []int{0, 1, 64, fits - 1, fits, fits + 1, 9, 2*frameBytes - largeHeader - 1, 2 * frameBytes, 5 << 20, 0, 100_000}
	for name, edit := range map[string]func(*spindle.Config){
		"default":       func(*spindle.Config) {},
		"tight budgets": func(c *spindle.Config) { c.ConnBudget, c.ReplyQueue = 256<<10, 4<<10 },
		"nothing eager": func(c *spindle.Config) { c.EagerLimits = map[string]int{"shm": 0, "tcp": 0} },
	} {
		t.Run(name, func(t *testing.T) {
			onEachPlugin(t, func(s scene) {
				p := s.listen(s.node(edit), loopback, Config{})
				sub := s.adopt(Subscribe(s.ctx, s.node(edit), p.Addr(), Options{}, "t"))
				published := meanwhile(func() (err error) {
					for i := 0; i < len(sizes) && err == nil; i++ {
						err = p.Publish(s.ctx, "t", numbered(uint64(i), sizes[i]))
					}
					return err
				})
				for i, size := range sizes {
					require.True(s, string(numbered(uint64(i), size)) == string(s.recv(sub).Data), "message %d", i)
				}
				require.NoError(s, published())
			})
		})
	}
}

func TestConcurrentPublishersGiveAllSubscribersOneOrder(t *testing.T) {
	const sources, each = 4, 3000
	onEachPlugin(t, func(s scene) {
		p := s.publisher(Config{QueueBytes: 8 << 10, WindowBytes: 8 << 10})
		var wg sync.WaitGroup
		var orders [3]strings.Builder
		for i := range orders {
			sub := s.subscribe(p, Options{}, "*")
			wg.Go(func() {
				next := map[string]uint64{}
				for range sources * each {
					m, err := sub.Recv(s.ctx)
					if !assert.NoError(s, err) || !assert.Equal(s, next[m.Topic], le.Uint64(m.Data)) {
						return
					}
					next[m.Topic]++
					orders[i].WriteString(m.Topic)
				}
			})
		}
		for i := range sources {
			wg.Go(func() { assert.NoError(s, publishRange(s.ctx, p, fmt.Sprint(i), 0, each, 8+50*i)) })
		}
		wg.Wait()
		assert.True(s, orders[0].String() == orders[1].String() && orders[0].String() == orders[2].String())
	})
}

func TestALoneMessageLeavesAtOnceAndABurstInBatches(t *testing.T) {
	const burst = 20_000
	onEachPlugin(t, func(s scene) {
		here, there := s.node(), s.node()
		conn, back := s.connect(here, there)
		p := s.listen(there, "", Config{})
		sub := s.adopt(SubscribeOn(s.ctx, here, conn, Options{}, "t"))
		require.NoError(s, publishRange(s.ctx, p, "t", 0, 1, 64))
		assert.EqualValues(s, 2, back.Stats().MessagesSent, "the welcome and the message")

		require.NoError(s, publishRange(s.ctx, p, "t", 1, burst, 64))
		require.NoError(s, new(tally).follow(s.ctx, sub, burst))
		assert.Less(s, back.Stats().MessagesSent, uint64(burst/50))
	})
}

func TestRecvThatGivesUpConsumesNothing(t *testing.T) {
	onEachPlugin(t, func(s scene) {
		p := s.publisher(Config{})
		sub := s.subscribe(p, Options{}, "t")
		_, err := sub.Recv(s.briefly())
		require.ErrorIs(s, err, context.DeadlineExceeded)
		s.publish(p, "t", "1")
		ended, cancel := context.WithCancel(s.ctx)
		cancel()
		_, err = sub.Recv(ended)
		require.ErrorIs(s, err, context.Canceled)
		require.ErrorIs(s, p.Publish(ended, "t", nil), context.Canceled)
		s.publish(p, "t", "2")
		s.expect(sub, "t=1", "t=2")
	})
}

func TestAFeedFlowsWithOneProcessor(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	onEachPlugin(t, func(s scene) {
		for _, policy := range []Policy{Wait, DropOldest} {
			p := s.publisher(Config{Policy: policy, QueueBytes: 64 << 10})
			sub := s.subscribe(p, Options{}, "t")
			published := meanwhile(func() error { return publishRange(s.ctx, p, "t", 0, 20_000, 64) })
			require.NoError(s, new(tally).follow(s.ctx, sub, 20_000))
			require.NoError(s, published())
		}
	})
}

func TestBadArgumentsAreRefusedByName(t *testing.T) {
	s := newScene(t, "tcp")
	node := s.node()
	for field, config := range map[string]Config{
		"Policy": {Policy: 3}, "QueueBytes": {QueueBytes: -1}, "WindowBytes": {WindowBytes: 2 << 30},
		"RetainTopics": {RetainTopics: -1}, "MaxSubscribers": {MaxSubscribers: -1}, "CloseTimeout": {CloseTimeout: -1},
	} {
		_, err := Listen(node, loopback, config)
		assert.ErrorContains(t, err, "Config."+field)
	}
	p := s.listen(node, loopback, Config{})
	_, err := Listen(node, p.Addr(), Config{})
	assert.ErrorContains(t, err, "in use")
	_, err = Subscribe(s.ctx, node, p.Addr(), Options{Timeout: -1})
	assert.ErrorContains(t, err, "Options.Timeout")
	_, err = Subscribe(s.ctx, node, p.Addr(), Options{}, "a.>.b")
	assert.ErrorIs(t, err, ErrTopic)
	_, err = SubscribeOn(s.ctx, node, nil, Options{})
	assert.ErrorContains(t, err, "nil connection")
	for _, topic := range []string{"", "a.*", ">", "a b", strings.Repeat("x", 256), strings.Repeat("x", 20_000)} {
		assert.ErrorIs(t, p.Publish(s.ctx, topic, nil), ErrTopic)
	}
	assert.ErrorIs(t, p.Publish(s.ctx, "t", make([]byte, MaxMessage+1)), spindle.ErrTooLarge)
	assert.Zero(t, p.Stats())
}
