package pubsub_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/pubsub"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	ctx := context.Background()
	node, err := spindle.Open(spindle.Config{})
	check(err)
	defer func() { check(node.Close()) }()

	publisher, err := pubsub.Listen(node, "127.0.0.1:0", pubsub.Config{Policy: pubsub.DropOldest})
	check(err)
	check(publisher.Publish(ctx, "fx.EUR.USD", []byte("1.0841")))

	// The subscriber is usually in another process.
	subscriber, err := pubsub.Subscribe(ctx, node, publisher.Addr(), pubsub.Options{LastValue: true}, "fx.*.USD")
	check(err)
	defer func() { check(subscriber.Close()) }()

	check(publisher.Publish(ctx, "fx.EUR.CHF", []byte("0.9412")))
	check(publisher.Publish(ctx, "fx.GBP.USD", []byte("1.2703")))
	check(publisher.Close())

	for {
		m, err := subscriber.Recv(ctx)
		if errors.Is(err, pubsub.ErrPublisherClosed) {
			break
		}
		check(err)
		fmt.Printf("%s %s, last value: %t\n", m.Topic, m.Data, m.Last)
	}
	// Output:
	// fx.EUR.USD 1.0841, last value: true
	// fx.GBP.USD 1.2703, last value: false
}
