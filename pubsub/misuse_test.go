package pubsub

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

func TestAMissingNodeOrAnothersConnectionIsAnError(t *testing.T) {
	s := newScene(t, "tcp")
	here, there := s.node(), s.node()
	conn, _ := s.connect(here, there)
	_, err := Listen(nil, "", Config{})
	assert.ErrorIs(t, err, errNoNode)
	_, err = Subscribe(s.ctx, nil, loopback, Options{})
	assert.ErrorIs(t, err, errNoNode)
	_, err = SubscribeOn(s.ctx, there, conn, Options{AwaitPublisher: true})
	assert.ErrorContains(t, err, "another node")
}

func TestASecondRecvAtOnceIsRefusedAndHarmsNothing(t *testing.T) {
	s := newScene(t, "tcp")
	p := s.publisher(Config{})
	sub := s.subscribe(p, Options{}, "t")
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	results := make(chan error)
	for range 2 {
		go func() { _, err := sub.Recv(ctx); results <- err }()
	}
	assert.ErrorIs(t, <-results, errSecondRecv)
	cancel()
	require.ErrorIs(t, <-results, context.Canceled)
	s.publish(p, "t", "1")
	s.expect(sub, "t=1")
}

func TestClosingTheNodeFirstLogsTheLossAndTellsTheSubscriberInWords(t *testing.T) {
	s := newScene(t, "tcp")
	var text strings.Builder
	log := zerolog.New(zerolog.SyncWriter(&text)).Level(zerolog.WarnLevel)
	node := s.node(func(c *spindle.Config) { c.Logger = &log })
	p := s.listen(node, loopback, Config{WindowBytes: 1})
	sub := s.subscribe(p, Options{}, "t")
	require.NoError(t, publishRange(s.ctx, p, "t", 0, 4, 8))
	require.NoError(t, node.Close())
	for _, want := range []string{`"package":"pubsub"`, `"messages":3`, "call Publisher.Close before Node.Close"} {
		assert.Equal(t, 1, strings.Count(text.String(), want), want)
	}
	assert.ErrorContains(t, p.Close(), "1 subscriber may")

	err := new(tally).follow(s.ctx, sub, 4)
	require.ErrorIs(t, err, ErrBreak)
	assert.NotContains(t, err.Error(), io.EOF.Error())
}

func TestAPublishThatGivesUpNamesTheFullSubscriber(t *testing.T) {
	s := newScene(t, "tcp")
	p := s.publisher(narrow)
	s.adopt(Subscribe(s.ctx, s.node(func(c *spindle.Config) { c.Name = "sloth" }), p.Addr(), Options{}, "t"))
	require.NoError(t, publishRange(s.ctx, p, "t", 0, 2, 8))
	ctx, cancel := context.WithCancel(s.ctx)
	published := meanwhile(func() error { return p.Publish(ctx, "t", nil) })
	s.awaitWaiter(p)
	cancel()
	err := published()
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorContains(t, err, `subscriber "sloth"`)
}

func TestABadAddressOrPatternIsNamedAndNotAwaited(t *testing.T) {
	s := newScene(t, "tcp")
	node := s.node()
	for _, addr := range []string{"", "127.0.0.1", "127.0.0.1:x", "http://" + loopback, "tcp://" + loopback} {
		_, err := Subscribe(s.ctx, node, addr, Options{AwaitPublisher: true}, ">")
		require.ErrorContains(t, err, "want host:port")
		require.NoError(t, s.ctx.Err())
	}
	_, err := Subscribe(s.ctx, node, loopback, Options{}, "fx*")
	assert.ErrorIs(t, err, ErrTopic)
	assert.ErrorContains(t, err, `bad pattern "fx*"`)
}

func TestGivingUpOnANodeWithoutAPublisherSaysWhatItLacks(t *testing.T) {
	s := newScene(t, "tcp")
	here, there := s.node(), s.node()
	conn, back := s.connect(here, there)
	ctx, cancel := context.WithCancel(s.ctx)
	subscribed := meanwhile(func() error { _, err := SubscribeOn(ctx, here, conn, Options{}); return err })
	s.eventually("the hello has come", func() bool { return back.Stats().UnmatchedMessages != 0 })
	cancel()
	err := subscribed()
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorContains(t, err, "has it called pubsub.Listen?")
}
