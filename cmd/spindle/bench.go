package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/cmd/spindle/internal/affinity"
	"github.com/spindle-go/spindle/cmd/spindle/internal/bench"
	"github.com/spindle-go/spindle/internal/size"
)

type benchOptions struct {
	endpoint
	tests    []bench.Test
	sizes    []int // empty for each test's own
	duration time.Duration
	cpus     []int // this process's, then its peer's
	asJSON   bool
	plot     string
}

func benchCommand() *cobra.Command {
	var (
		o     benchOptions
		sizes []string
	)
	cmd := &cobra.Command{
		Use:   "bench [latency|rate|bandwidth|put|get|atomic|loan]...",
		Short: "Measure messages, one-sided access and loans",
		Long: `Bench runs the tests that are named, or else latency, rate and bandwidth. It
starts a peer process and measures shm and tcp. Between two hosts, run --listen
on one and --dial on the other, which measures the plugin they agree on.

  latency    half of a round trip of Send and Recv
  rate       small messages one way, until the peer confirms the last
  bandwidth  the same with large ones
  put        half of a round trip: each side watches its window for the other's Put
  get        a whole Get from the peer's window
  atomic     a whole FetchAdd there, on 8 bytes whatever --size says
  loan       half of a round trip of Loan and Borrow. It leaves the payload
             untouched while it is timed, so it shows the cost of handing a
             buffer over, not of filling or reading it

Every test checks every byte in an untimed pass. While they are timed, loan
checks each message's tag and length, and the others both ends of each payload.`,
		Example: `  spindle bench
  spindle bench latency --plugin shm --size 8,1KiB --cpus 0,1 --json
  spindle bench --plot curves.svg
  spindle bench put get atomic loan
  spindle bench latency get --plugin verbs
  spindle bench --listen 0.0.0.0:7000              # on host1, with SPINDLE_KEY set
  spindle bench --dial host1:7000                  # on host2, with the same key`,
		ValidArgs: words(bench.Tests()),
		PreRunE:   func(cmd *cobra.Command, tests []string) error { return o.parse(cmd, tests, sizes) },
		RunE: failing(func(cmd *cobra.Command) error {
			if len(o.cpus) > 0 {
				if err := affinity.Restart(o.cpus[0]); err != nil {
					return err
				}
			}
			if o.listen != "" {
				return interruptible(cmd.Context(), o.serve)
			}
			return interruptible(cmd.Context(), o.run)
		}),
	}
	o.addFlags(cmd, "measure these `PLUGINS`, one after another")
	flags := cmd.Flags()
	flags.StringSliceVar(&sizes, "size", nil, "payload `SIZES` from 0 to "+size.Format(bench.MaxSize)+", such as 8,64KiB,1M")
	flags.DurationVar(&o.duration, "duration", 300*time.Millisecond, "the `TIME` that each measurement runs for")
	flags.IntSliceVar(&o.cpus, "cpus", nil, "pin this process and its peer to CPUs `A,B`; only A with --listen or --dial (Linux)")
	flags.BoolVar(&o.asJSON, "json", false, "print one JSON object per measurement")
	flags.StringVar(&o.plot, "plot", "", "draw latency and bandwidth against size, from 4B to 16MiB, in this SVG `FILE`")
	complete(cmd, "size")
	complete(cmd, "duration")
	complete(cmd, "cpus")
	return cmd
}

func (o *benchOptions) parse(cmd *cobra.Command, tests, sizes []string) error {
	if err := errors.Join(o.check(cmd), rejectEmpty(cmd, "size", "plot"), o.checkCPUs()); err != nil {
		return err
	}
	var err error
	if o.tests, err = choose("test", tests, bench.Tests()); err != nil {
		return err
	}
	if len(o.tests) == 0 {
		if o.tests = bench.DefaultTests(); o.plot != "" {
			o.tests = []bench.Test{bench.Latency, bench.Bandwidth}
		}
	}
	if len(sizes) == 0 && o.plot != "" {
		o.sizes = bench.PlotSizes()
	}
	for _, text := range sizes {
		n, err := size.Parse(text)
		if err != nil {
			return fmt.Errorf("--size %q: %w", text, err)
		}
		if n > bench.MaxSize {
			return fmt.Errorf("--size %q: want at most %s", text, size.Format(bench.MaxSize))
		}
		o.sizes = append(o.sizes, n)
	}
	for _, test := range o.tests {
		sizes := test.Sizes(o.sizes)
		if least, most := test.SizeRange(); slices.Min(sizes) < least || slices.Max(sizes) > most {
			return fmt.Errorf("--size: %s takes %s to %s", test, size.Format(least), size.Format(most))
		}
	}
	switch {
	case o.plot != "" && o.listen != "":
		return errors.New("--plot has nothing to draw with --listen: give it to the dialler")
	case o.plot != "" && !strings.EqualFold(filepath.Ext(o.plot), ".svg"):
		return fmt.Errorf("--plot %q: want a name that ends in .svg", o.plot)
	case o.duration <= 0:
		return fmt.Errorf("--duration %v: want more than 0, such as 500ms", o.duration)
	case !o.ownPeer() && slices.Contains(o.plugins, inProcess):
		return errors.New("--plugin self runs in one process: leave out --listen and --dial")
	}
	return nil
}

func (o *benchOptions) ownPeer() bool { return o.listen == "" && o.dial == "" }

func (o *benchOptions) checkCPUs() error {
	switch {
	case len(o.cpus) == 0:
	case slices.Min(o.cpus) < 0 || slices.Max(o.cpus) > affinity.MaxCPU:
		return fmt.Errorf("--cpus: want CPUs from 0 to %d", affinity.MaxCPU)
	case o.ownPeer() && len(o.cpus) != 2:
		return errors.New("--cpus: want two, for this process and its peer, such as 0,1")
	case !o.ownPeer() && len(o.cpus) != 1:
		return errors.New("--cpus: want one with --listen or --dial")
	}
	return nil
}

// serve is the --listen side. The dialler chooses what is measured.
func (o *benchOptions) serve(ctx context.Context) error {
	if len(o.sizes) != 0 {
		fmt.Fprintln(os.Stderr, "--size has no effect with --listen: give it to the dialler")
	}
	return withNode(ctx, o.config(), func(node *spindle.Node) error {
		listener, err := listen(node, o.listen)
		if err != nil {
			return err
		}
		return bench.Serve(ctx, node, listener, func(peer string, err error) {
			fmt.Fprintf(os.Stderr, "dialler %q: %s\n", peer, printable(err.Error()))
		})
	})
}
