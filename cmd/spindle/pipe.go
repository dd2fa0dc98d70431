package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/cmd/spindle/internal/pipe"
)

func pipeCommand() *cobra.Command {
	var at endpoint
	cmd := &cobra.Command{
		Use:   "pipe (--listen ADDRESS | --dial ADDRESS)",
		Short: "Copy the dialler's stdin to the listener's stdout",
		Long: `Pipe copies the dialler's stdin to the listener's stdout, byte for byte and as
it comes. The listener prints its address on stderr and takes one dialler.

Both sides exit with 0 only if all of the input was written out.`,
		Example: `  spindle pipe --listen 127.0.0.1:7000 > copy.tar
  tar -c . | spindle pipe --dial 127.0.0.1:7000`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := at.check(cmd); err != nil {
				return err
			}
			if at.listen == "" && at.dial == "" {
				return errors.New("give --listen or --dial")
			}
			return nil
		},
		RunE: failing(func(cmd *cobra.Command) error {
			// A closed stdout must be an error that both sides can report, not a silent death.
			signal.Ignore(syscall.SIGPIPE)
			return interruptible(cmd.Context(), func(ctx context.Context) error {
				return withNode(ctx, at.config(), func(node *spindle.Node) error {
					if at.listen != "" {
						return pipeOut(ctx, node, at.listen)
					}
					return pipeIn(ctx, node, at.dial)
				})
			})
		}),
	}
	at.addFlags(cmd, "allow only these `PLUGINS`, best first")
	return cmd
}

func pipeIn(ctx context.Context, node *spindle.Node, address string) error {
	conn, err := node.Dial(ctx, address)
	if err != nil {
		return err
	}
	return pipe.Send(ctx, conn, os.Stdin)
}

func pipeOut(ctx context.Context, node *spindle.Node, address string) error {
	listener, err := listen(node, address)
	if err != nil {
		return err
	}
	conn, err := listener.Accept(ctx)
	if err != nil {
		return err
	}
	if err := listener.Close(); err != nil {
		return err
	}
	return pipe.Receive(ctx, conn, os.Stdout)
}
