package pubsub

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
