// Command vm tests the verbs, ucx and fabric plugins on a machine that has no RDMA,
// by booting one that has: Debian's stock kernel under qemu, with Soft-RoCE.
//
// The guest has no network card, and sees the host's /usr, the checkout and the
// programs built for it, all read-only. Nothing is installed on the host, and no
// privilege is needed. A user's guests run one at a time.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"
)

const usage = `usage:
  go run ./test/vm [flags]                               the tests that need RDMA
  go run ./test/vm bench [flags]                         spindle bench beside perftest
  go run ./test/vm run [flags] -- PACKAGE [TEST FLAGS]   one package's tests
  go run ./test/vm exec [flags] -- COMMAND...            any command

flags:
`

var errUsage = errors.New("bad usage")

// options are the flags.
type options struct {
	host, full, user, verbose bool
	only                      regexp.Regexp
	limit                     time.Duration
	share                     string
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
	command, o, args, err := parse(args)
	if err != nil {
		return err
	}
	if command == insideCommand {
		return inside(ctx, args[0])
	}
	if !o.host {
		if err := checkHost(command == "bench"); err != nil {
			return err
		}
	}
	j, err := newJob(ctx, o)
	if err != nil {
		return err
	}
	defer j.discard()
	switch command {
	case "":
		return j.testAll(ctx)
	case "bench":
		return j.bench(ctx)
	case "run":
		err = j.addTests(ctx, args[0], args[1:])
	default:
		err = j.addCommand(args)
	}
	if err != nil {
		return err
	}
	return j.inGuest(ctx, os.Stdout)
}

func parse(args []string) (command string, o options, rest []string, err error) {
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		command, args = args[0], args[1:]
	}
	flags := flag.NewFlagSet("vm", flag.ContinueOnError)
	flags.BoolVar(&o.host, "host", false, "use this machine's RDMA device: no guest, and tests at full size (not for run and exec)")
	flags.BoolVar(&o.full, "full", false, "play every scene in the guest, as -host does, and not only the core ones")
	flags.BoolVar(&o.user, "user", false, "be an ordinary user in the guest, to whom the memlock limit applies")
	flags.BoolVar(&o.verbose, "v", false, "print the output of the tests that pass too")
	flags.TextVar(&o.only, "only", regexp.MustCompile(""), "run only the suites whose names match this `regexp`, such as 'promises verbs$'")
	flags.DurationVar(&o.limit, "limit", 0, "end the guest after this long (default 15m, or 1h with -full)")
	flags.Func("share", "let the guest read this `folder` too, such as one with another build of a library", func(folder string) (err error) {
		if o.share, err = filepath.Abs(folder); err == nil {
			_, err = os.ReadDir(o.share)
		}
		return err
	})
	flags.Usage = func() {
		fmt.Fprint(flags.Output(), usage)
		flags.PrintDefaults()
	}
	if err := flags.Parse(args); err != nil {
		return "", o, nil, errors.Join(err, errUsage)
	}
	if o.limit == 0 {
		if o.limit = 15 * time.Minute; o.full {
			o.limit = time.Hour
		}
	}
	valid := false
	switch command {
	case "", "bench":
		valid = flags.NArg() == 0 && (!o.host || !o.user)
	case "run", "exec", insideCommand:
		valid = flags.NArg() > 0 && !o.host
	}
	if !valid {
		flags.Usage()
		return "", o, nil, errUsage
	}
	return command, o, flags.Args(), nil
}
