package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/spindle-go/spindle/internal/tracefile"
	"github.com/spindle-go/spindle/observe/trace"
)

type traceOptions struct {
	dir, output string
	run         int
	list        bool
}

func traceCommand() *cobra.Command {
	var o traceOptions
	cmd := &cobra.Command{
		Use:   "trace DIR",
		Short: "Merge a recorded trace into Chrome trace JSON, for Perfetto",
		Long: `Trace reads the files that nodes have recorded with SPINDLE_TRACE=DIR, aligns
their clocks, and writes Chrome trace JSON: each process's states, calls,
collectives and events, with arrows from send to receive. Perfetto opens it.

The nodes may have been killed, or still be running. Of several runs in the
folder it takes the latest in which anything happened.`,
		Example: `  SPINDLE_TRACE=traces spindle run -n 4 ./heat
  spindle trace traces -o heat.json
  spindle trace traces --list
  spindle trace traces --run 1 | gzip > first.json.gz`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("give one folder: the one that SPINDLE_TRACE named")
			}
			o.dir = args[0]
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		PreRunE:           func(cmd *cobra.Command, _ []string) error { return o.check(cmd) },
		RunE:              failing(o.execute),
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.output, "output", "o", "", "write to `FILE`, not to stdout")
	flags.IntVar(&o.run, "run", 0, "take the folder's run number `N`, as --list has them")
	flags.BoolVar(&o.list, "list", false, "list the folder's runs")
	complete(cmd, "run")
	return cmd
}

func (o *traceOptions) check(cmd *cobra.Command) error {
	switch {
	case cmd.Flags().Changed("run") && o.run < 1:
		return fmt.Errorf("--run %d: runs count from 1", o.run)
	case o.list && (o.run != 0 || o.output != ""):
		return errors.New("--list takes neither --run nor --output")
	case strings.HasSuffix(o.output, tracefile.Suffix):
		return fmt.Errorf("--output %q is the name of a node's own file: end it in .json", o.output)
	}
	return rejectEmpty(cmd, "output")
}

func (o *traceOptions) execute(cmd *cobra.Command) error {
	err := o.convert(cmd)
	if err != nil { // main puts the command's name in front
		return errors.New(strings.TrimPrefix(err.Error(), "trace: "))
	}
	return nil
}

func (o *traceOptions) convert(cmd *cobra.Command) error {
	if o.list {
		return listRuns(cmd.OutOrStdout(), o.dir)
	}
	t, err := o.load()
	if err != nil {
		return err
	}
	summarizeTrace(cmd.ErrOrStderr(), t)
	if o.output == "" || o.output == "-" {
		return t.WriteChrome(cmd.OutOrStdout())
	}
	file, err := os.OpenFile(o.output, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(t.WriteChrome(file), file.Close())
}

func (o *traceOptions) load() (*trace.Trace, error) {
	if o.run == 0 {
		return trace.Load(o.dir)
	}
	runs, err := trace.Runs(o.dir)
	if err != nil {
		return nil, err
	}
	if o.run > len(runs) {
		return nil, fmt.Errorf("%q has no run %d: its last is %d", o.dir, o.run, len(runs))
	}
	return runs[o.run-1].Load()
}

func listRuns(w io.Writer, dir string) error {
	runs, err := trace.Runs(dir)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RUN\tSTARTED\tNODES\tPROGRAM")
	for i, r := range runs {
		fmt.Fprintf(table, "%d\t%s\t%d\t%q\n", i+1, r.Start.Format(time.DateTime), len(r.Files), r.Program)
	}
	return table.Flush()
}

func summarizeTrace(w io.Writer, t *trace.Trace) {
	for _, warning := range t.Warnings {
		fmt.Fprintln(w, "warning:", printable(warning))
	}
	var recorded, calls int
	for _, p := range t.Processes {
		switch {
		case p.File == "":
			continue
		case p.Live:
			fmt.Fprintf(w, "%q is still running\n", p.Name)
		case !p.Closed:
			fmt.Fprintf(w, "warning: the record of %q ends without its node being closed: its last events may be missing\n", p.Name)
		}
		if p.Dropped != 0 {
			fmt.Fprintf(w, "warning: %q dropped %d events\n", p.Name, p.Dropped)
		}
		recorded, calls = recorded+1, calls+len(p.Calls)
	}
	if absent := len(t.Processes) - recorded; absent != 0 {
		fmt.Fprintf(w, "warning: peers without a file here, whose messages have no arrows: %d\n", absent)
	}
	fmt.Fprintf(w, "nodes: %d, calls: %d, messages: %d, in %v\n", recorded, calls, len(t.Messages), time.Duration(t.End).Round(time.Microsecond))
}
