package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/cmd/spindle/internal/affinity"
	"github.com/spindle-go/spindle/cmd/spindle/internal/bench"
)

const (
	peerCommandName = "bench-peer"
	// peerGrace is how long the peer may take to exit before it is killed.
	peerGrace = 2 * time.Second
)

// peerCommand is the process that bench starts. It prints its address, and
// serves until its stdin ends, which the kernel sees to however bench dies.
func peerCommand() *cobra.Command {
	return &cobra.Command{
		Use:    peerCommandName + " PLUGIN...",
		Hidden: true,
		RunE: failing(func(cmd *cobra.Command) error {
			// Ctrl-C reaches both processes. If this one went first, bench would report a lost peer.
			signal.Ignore(os.Interrupt)
			ctx, cancel := context.WithCancel(cmd.Context())
			defer cancel()
			go func() {
				_, _ = io.Copy(io.Discard, os.Stdin) // an error is as much an end as EOF
				cancel()
				time.Sleep(peerGrace)
				os.Exit(exitFailure) // bench may not be there to kill us
			}()
			return withNode(ctx, quiet(spindle.Config{Plugins: cmd.Flags().Args()}), func(node *spindle.Node) error {
				listener, err := node.Listen(loopback)
				if err != nil {
					return err
				}
				if _, err := fmt.Println(listener.Addr()); err != nil {
					return err
				}
				return bench.Serve(ctx, node, listener, leaveToDialler)
			})
		}),
	}
}

// leaveToDialler is for our own peer, whose dialler reports the same failure.
func leaveToDialler(string, error) {}

// startPeer starts a peer process, on the second of cpus if there are any. stop
// returns once it has exited.
func startPeer(ctx context.Context, plugins []string, cpus []int) (address string, stop func(), err error) {
	program, err := os.Executable()
	if err != nil {
		return "", nil, fmt.Errorf("start the peer process: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, program, append([]string{peerCommandName}, plugins...)...)
	stop = func() {
		cancel()
		_ = cmd.Wait() // a peer that failed has already failed a measurement
	}
	if address, err = launch(cmd, cpus); err != nil {
		stop()
		return "", nil, fmt.Errorf("start the peer process: %w", err)
	}
	return address, stop, nil
}

func launch(cmd *exec.Cmd, cpus []int) (address string, err error) {
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return "", err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	cmd.Stderr, cmd.Cancel, cmd.WaitDelay = os.Stderr, lifeline.Close, peerGrace
	if len(cpus) > 0 {
		err = affinity.Start(cmd, cpus[1])
	} else {
		err = cmd.Start()
	}
	if err != nil {
		return "", err
	}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return "", fmt.Errorf("it gave no address: %w", err)
	}
	return strings.TrimSpace(line), nil
}

// startInProcessPeer serves on the node that also measures.
func startInProcessPeer(ctx context.Context, node *spindle.Node) (address string, stop func(), err error) {
	listener, err := node.Listen(loopback)
	if err != nil {
		return "", nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = bench.Serve(ctx, node, listener, leaveToDialler) // only closing the listener fails it
	}()
	return listener.Addr(), func() { cancel(); <-done }, nil
}
