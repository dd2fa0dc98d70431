package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spindle-go/spindle"
	_ "github.com/spindle-go/spindle/plugins/fabric"
	_ "github.com/spindle-go/spindle/plugins/fault" // for SPINDLE_FAULTS
	_ "github.com/spindle-go/spindle/plugins/ucx"
	_ "github.com/spindle-go/spindle/verbs"
)

var errInterrupted = errors.New("interrupted")

// interruptible runs work with a context that ends at SIGINT or SIGTERM. A
// second signal kills the process.
func interruptible(ctx context.Context, work func(context.Context) error) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return errInterrupted
	}
	return err
}

// withNode runs work on a node of its own, which it closes in order unless ctx
// has ended.
func withNode(ctx context.Context, config spindle.Config, work func(*spindle.Node) error) error {
	node, err := spindle.Open(config)
	if err != nil {
		return err
	}
	// Each command has its peer confirm the outcome, so closing adds nothing to it.
	defer func() { _ = node.Shutdown(ctx) }()
	return work(node)
}

// listen tells the user the address, which they need if they asked for port 0.
func listen(node *spindle.Node, address string) (*spindle.Listener, error) {
	listener, err := node.Listen(address)
	if errors.Is(err, spindle.ErrUnauthorized) {
		return nil, fmt.Errorf("%w (here: --insecure)", err)
	}
	if err != nil {
		return nil, err
	}
	fmt.Fprintln(os.Stderr, "listening on", printable(listener.Addr()))
	return listener, nil
}
