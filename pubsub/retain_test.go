package pubsub

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var withLast = Options{LastValue: true}

func TestLastValuesComeFirstInTheOrderOfPublishing(t *testing.T) {
	onEachPlugin(t, func(s scene) {
		p, large := s.publisher(Config{}), strings.Repeat("x", 40_000)
		for _, m := range [][2]string{{"a.1", large}, {"a.2", "old"}, {"b", "b"}, {"a.3", ""}, {"a.2", large}, {"a.1", "new"}} {
			s.publish(p, m[0], m[1])
		}
		sub := s.subscribe(p, withLast, "a.*", "a.1")
		s.publish(p, "a.3", "live")
		s.expect(sub, "!a.3=", "!a.2="+large, "!a.1=new", "a.3=live")

		require.NoError(s, sub.Add(s.ctx, ">"))
		s.publish(p, "b", "live")
		s.expect(sub, "!b=b", "b=live")
	})
}

func TestALastValueMeetsLiveMessagesWithNoGapOrDuplicate(t *testing.T) {
	onEachPlugin(t, func(s scene) {
		p, node := s.publisher(Config{QueueBytes: 16 << 10}), s.node()
		require.NoError(s, publishRange(s.ctx, p, "t", 0, 1, 8))
		ctx, stop := context.WithCancel(s.ctx)
		published := meanwhile(func() error { return publishRange(ctx, p, "t", 1, 1<<40, 8) })
		for i := range 6 {
			sub := s.adopt(Subscribe(s.ctx, node, p.Addr(), withLast, []string{"t", "other"}[i%2]))
			require.NoError(s, sub.Add(s.ctx, "*"))
			m := s.recv(sub)
			require.True(s, m.Last)
			count := tally{received: le.Uint64(m.Data) + 1}
			require.NoError(s, count.follow(s.ctx, sub, count.next()+500))
			require.Zero(s, count.dropped)
			require.NoError(s, sub.Close())
		}
		stop()
		require.ErrorIs(s, published(), context.Canceled)
	})
}

func TestRetentionIsBoundedAndNeverStale(t *testing.T) {
	ten := "123456" // with a topic of one byte, a record of ten
	for name, c := range map[string]struct {
		config Config
		last   string
		want   []string
	}{
		"by topics":         {Config{RetainTopics: 2}, ten, []string{"!c=" + ten, "!a=" + ten}},
		"by bytes":          {Config{RetainBytes: 29}, ten, []string{"!c=" + ten, "!a=" + ten}},
		"too large to keep": {Config{RetainBytes: 30}, strings.Repeat("x", 27), []string{"!b=" + ten, "!c=" + ten}},
		"off":               {Config{RetainBytes: -1}, ten, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "tcp")
			p := s.publisher(c.config)
			for _, topic := range []string{"a", "b", "c"} {
				s.publish(p, topic, ten)
			}
			s.publish(p, "a", c.last)
			assert.Equal(t, 10*len(c.want), p.Stats().RetainedBytes)
			sub := s.subscribe(p, withLast, ">")
			s.publish(p, "end", "")
			s.expect(sub, append(c.want, "end=")...)
		})
	}
}

func TestManyLastValuesDoNotMakeASubscriberSlow(t *testing.T) {
	s := newScene(t, "tcp")
	p := s.publisher(Config{Policy: Disconnect, QueueBytes: 1 << 10, WindowBytes: 1 << 10})
	var want []string
	for i := range 5000 {
		s.publish(p, fmt.Sprint(i), "0123456789")
		want = append(want, fmt.Sprintf("!%d=0123456789", i))
	}
	sub := s.subscribe(p, withLast, ">")
	s.publish(p, "end", "")
	s.expect(sub, append(want, "end=")...)
}

func TestAskingForLastValuesWithoutReadingHoldsBoundedMemory(t *testing.T) {
	s := newScene(t, "tcp")
	p := s.publisher(Config{RetainBytes: 5000, WindowBytes: 1})
	s.publish(p, "t", strings.Repeat("x", 1000))
	sub := s.subscribe(p, withLast, "end")
	for range 20 {
		require.NoError(t, sub.Add(s.ctx, "t"))
		require.NoError(t, sub.Remove(s.ctx, "t"))
	}
	assert.LessOrEqual(t, p.Stats().QueuedBytes, 5000)
	s.publish(p, "end", "")
	accounted := uint64(0)
	for m := (Message{}); m.Topic != "end"; accounted += 1 + m.Dropped {
		m = s.recv(sub)
	}
	assert.EqualValues(t, 21, accounted)
}
