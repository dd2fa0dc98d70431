// Prices is a price feed on pubsub. Start these in any order, and stop or restart
// any of them:
//
//	go run ./examples/prices publish 127.0.0.1:7000
//	go run ./examples/prices watch 127.0.0.1:7000 'fx.>'
//	go run ./examples/prices watch 127.0.0.1:7000 '*.*.USD'
package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/pubsub"
)

// quote is a message. Seq counts the quotes of one symbol, and Price is in
// ten-thousandths.
type quote struct{ Seq, Price int64 }

func main() {
	args := os.Args[1:]
	var role func(context.Context, *spindle.Node) error
	switch {
	case len(args) == 2 && args[0] == "publish":
		role = func(ctx context.Context, node *spindle.Node) error { return publish(ctx, node, args[1]) }
	case len(args) > 2 && args[0] == "watch":
		role = func(ctx context.Context, node *spindle.Node) error { return watch(ctx, node, args[1], args[2:]) }
	default:
		fmt.Fprintln(os.Stderr, "usage: prices publish ADDR | prices watch ADDR PATTERN...")
		os.Exit(2)
	}
	if err := run(role); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(role func(context.Context, *spindle.Node) error) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	node, err := spindle.Open(spindle.Config{})
	if err != nil {
		return err
	}
	return errors.Join(role(ctx, node), node.Close())
}

func publish(ctx context.Context, node *spindle.Node, addr string) error {
	// An old price is worth little, and no watcher may hold up the others.
	feed, err := pubsub.Listen(node, addr, pubsub.Config{Policy: pubsub.DropOldest, QueueBytes: 64 << 10})
	if err != nil {
		return err
	}
	quotes := map[string]*quote{
		"fx.EUR.USD":    {Price: 1_0841},
		"fx.EUR.CHF":    {Price: 9412},
		"metal.XAU.USD": {Price: 2350_0000},
	}
	// This one never moves, so a watcher sees it only as a last value.
	err = send(ctx, feed, "peg.AED.USD", quote{Seq: 1, Price: 2723})
	fmt.Println("publishing at", feed.Addr())

	for tick := time.Tick(20 * time.Millisecond); err == nil; <-tick {
		for symbol, q := range quotes {
			q.Seq, q.Price = q.Seq+1, max(1, q.Price+rand.Int64N(5)-2)
			err = errors.Join(err, send(ctx, feed, symbol, *q))
		}
	}
	if ctx.Err() != nil {
		err = nil
	}
	return errors.Join(err, feed.Close())
}

func send(ctx context.Context, feed *pubsub.Publisher, symbol string, q quote) error {
	data, err := binary.Append(nil, binary.LittleEndian, q)
	if err != nil {
		return err
	}
	return feed.Publish(ctx, symbol, data)
}

func watch(ctx context.Context, node *spindle.Node, addr string, patterns []string) error {
	sub, err := pubsub.Subscribe(ctx, node, addr, pubsub.Options{LastValue: true, AwaitPublisher: true}, patterns...)
	if err == nil {
		err = errors.Join(show(ctx, sub), sub.Close())
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func show(ctx context.Context, sub *pubsub.Subscriber) error {
	for {
		m, err := sub.Recv(ctx)
		if errors.Is(err, pubsub.ErrBreak) {
			fmt.Println("prices are stale:", err)
			continue
		}
		if err != nil {
			return err
		}
		if m.Dropped != 0 {
			fmt.Println("missed", m.Dropped, "quotes")
		}
		var q quote
		if _, err := binary.Decode(m.Data, binary.LittleEndian, &q); err != nil {
			return fmt.Errorf("a quote for %q: %w", m.Topic, err)
		}
		age := "live"
		if m.Last {
			age = "last"
		}
		fmt.Printf("%s %s #%d %.4f\n", age, m.Topic, q.Seq, float64(q.Price)/1e4)
	}
}
