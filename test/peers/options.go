package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spindle-go/spindle/test/peers/internal/job"
	"github.com/spindle-go/spindle/test/peers/internal/suite"
	"github.com/spindle-go/spindle/test/peers/internal/systems"
)

type options struct {
	cases    []suite.Case
	families []systems.Family
	sizes    []int
	cpus     []int
	ucx      []string

	rounds            int
	duration, timeout time.Duration
	boundary          time.Duration

	list, markdown, variants bool
	json, profiles           string
}

func parseOptions(args []string, help io.Writer) (*options, error) {
	o := &options{cases: suite.Cases, families: systems.Families, ucx: filepath.SplitList(os.Getenv("PEERS_UCX"))}
	f := flag.NewFlagSet("peers", flag.ContinueOnError)
	f.Func("case", "run the cases whose names match `REGEXP` (default all)", o.selectCases)
	f.Func("peers", fmt.Sprintf("run only the systems in `LIST`, between commas (default all: %s)", systems.Families),
		listOf(&o.families, parseFamily))
	f.Func("sizes", "use the message sizes in `LIST`, such as 8,64KiB,1M, in cases that take any", listOf(&o.sizes, job.ParseSize))
	f.Func("cpus", "pin to the CPUs `A,B` (default the first two)", listOf(&o.cpus, strconv.Atoi))
	f.Func("ucx", "also measure the UCX under `PREFIX`; may be repeated, or set in PEERS_UCX", func(prefix string) error {
		o.ucx = append(o.ucx, prefix)
		return nil
	})
	f.IntVar(&o.rounds, "rounds", 5, "timed runs of each system in each case; half as many in shm/sweep")
	f.DurationVar(&o.duration, "duration", 150*time.Millisecond, "length of a timed run; some cases scale it")
	f.DurationVar(&o.timeout, "timeout", 30*time.Second, "how long a run may overrun before it is ended")
	f.DurationVar(&o.boundary, "boundary", 130*time.Nanosecond, "cache-line half round trip that parts near from far")
	f.BoolVar(&o.list, "list", false, "list the cases, and run nothing")
	f.BoolVar(&o.markdown, "markdown", false, "print the tables as Markdown")
	f.BoolVar(&o.variants, "variants", false, "show every variant of a peer, not only its best")
	f.StringVar(&o.json, "json", "", "write every sample, result and verdict to `FILE`")
	f.StringVar(&o.profiles, "cpuprofile", "", "write CPU profiles of the Spindle workers to `DIR`")
	f.SetOutput(io.Discard)

	switch err := f.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprintln(help, "Measures Spindle beside other messaging systems. Flags:")
		f.SetOutput(help)
		f.PrintDefaults()
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w; see -help", err)
	case f.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q; see -help", f.Arg(0))
	case o.rounds < 1:
		return nil, errors.New("-rounds: want 1 or more")
	case o.duration < time.Millisecond || o.duration > time.Hour:
		return nil, errors.New("-duration: want 1ms to 1h")
	case o.timeout <= 0 || o.boundary <= 0:
		return nil, errors.New("-timeout and -boundary must be positive")
	case o.cpus != nil && (len(o.cpus) != 2 || o.cpus[0] == o.cpus[1]):
		return nil, errors.New("-cpus: want two different CPUs, such as 0,1")
	case len(o.wanted()) == 0:
		return nil, errors.New("none of these systems takes part in these cases; see -list")
	}
	return o, nil
}

func (o *options) selectCases(expression string) error {
	pattern, err := regexp.Compile(expression)
	if err != nil {
		return err
	}
	o.cases = slices.DeleteFunc(slices.Clone(suite.Cases), func(c suite.Case) bool { return !pattern.MatchString(c.Name) })
	if len(o.cases) == 0 {
		return errors.New("it matches no case that -list shows")
	}
	return nil
}

// wanted lists the chosen systems that take part in a chosen case.
func (o *options) wanted() []systems.Family {
	return slices.DeleteFunc(slices.Clone(systems.Families), func(f systems.Family) bool {
		takesPart := func(c suite.Case) bool { return slices.Contains(c.Families(), f) }
		return !slices.Contains(o.families, f) || !slices.ContainsFunc(o.cases, takesPart)
	})
}

func parseFamily(name string) (systems.Family, error) {
	if !slices.Contains(systems.Families, systems.Family(name)) {
		return "", fmt.Errorf("%q is not one of %s", name, systems.Families)
	}
	return systems.Family(name), nil
}

// listOf returns a flag's parser for values between commas.
func listOf[T any](list *[]T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		*list = nil
		for item := range strings.SplitSeq(text, ",") {
			value, err := parse(strings.TrimSpace(item))
			if err != nil {
				return err
			}
			*list = append(*list, value)
		}
		return nil
	}
}
