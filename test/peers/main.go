// Command peers measures Spindle beside other messaging systems, and beside
// what the hardware allows. README.md describes the method.
//
// The same program is the driver and, started again, each worker written in Go.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spindle-go/spindle/test/peers/internal/host"
	"github.com/spindle-go/spindle/test/peers/internal/systems"
	"github.com/spindle-go/spindle/test/peers/internal/worker"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() { os.Exit(dispatch(os.Args[1:])) }

func dispatch(args []string) int {
	if len(args) > 0 && args[0] == systems.WorkerArg {
		return status(exitFailure, worker.Main(args[1:]))
	}
	o, err := parseOptions(args, os.Stderr)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return status(exitUsage, err)
	case o.list:
		list(o)
		return 0
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	inside, err := host.Enter()
	if err != nil {
		return status(host.ExitNoIsolation, err)
	}
	if inside {
		return status(exitFailure, measure(ctx, o, nil))
	}
	code, err := host.Isolate(ctx)
	if errors.Is(err, host.ErrNoIsolation) {
		err = measure(ctx, o, err)
	}
	return max(code, status(exitFailure, err))
}

// status prints err and returns code, unless err is nil.
func status(code int, err error) int {
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "peers:", err)
	return code
}
