// Command vm tests the verbs plugins on a machine that has no RDMA, by booting
// one that has: Debian's stock kernel under qemu, with Soft-RoCE.
//
// The guest has no network card, and sees the host's /usr, the checkout and the
// programs built for it, all read-only. Nothing is installed on the host, and no
// privilege is needed. Guests run one at a time.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const usage = `usage:
  go run ./test/vm run [flags] -- PACKAGE [TEST FLAGS]   one package's tests, in a guest
  go run ./test/vm exec [flags] -- COMMAND...            any command, in a guest

flags:
`

var errUsage = errors.New("bad usage")

// options are the flags that all subcommands share.
type options struct {
	user  bool
	limit time.Duration
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := dispatch(ctx, os.Args[1:])
	stop()
	switch {
	case err == nil, errors.Is(err, flag.ErrHelp):
	case errors.Is(err, errUsage):
		os.Exit(2)
	default:
		fmt.Fprintln(os.Stderr, "vm:", err)
		os.Exit(1)
	}
}

func dispatch(ctx context.Context, args []string) error {
	var o options
	flags := flag.NewFlagSet("vm", flag.ContinueOnError)
	flags.BoolVar(&o.user, "user", false, "run as an ordinary user, to whom the memlock limit applies")
	flags.DurationVar(&o.limit, "limit", 3*time.Minute, "end the guest after this long")
	flags.Usage = func() {
		fmt.Fprint(flags.Output(), usage)
		flags.PrintDefaults()
	}
	if len(args) == 0 {
		flags.Usage()
		return errUsage
	}
	if err := flags.Parse(args[1:]); err != nil {
		return errors.Join(err, errUsage)
	}
	j, err := newJob(ctx, o)
	if err != nil {
		return err
	}
	defer j.discard()
	switch {
	case args[0] == "run" && flags.NArg() > 0:
		err = j.addTests(ctx, flags.Arg(0), flags.Args()[1:])
	case args[0] == "exec" && flags.NArg() > 0:
		err = j.addCommand(flags.Args())
	default:
		flags.Usage()
		return errUsage
	}
	if err != nil {
		return err
	}
	return j.inGuest(ctx, os.Stdout)
}
