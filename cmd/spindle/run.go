package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	launcher "github.com/spindle-go/spindle/cmd/spindle/internal/launch"
	"github.com/spindle-go/spindle/cmd/spindle/internal/schema"
	"github.com/spindle-go/spindle/job"
)

const maxRestarts = 1_000_000

// jobFailure is a failure with the exit status of a rank.
type jobFailure struct {
	error
	status int
}

type runFlags struct {
	plan           launcher.Plan
	first          schema.Flags
	schema, idFile string
}

func runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] (PROGRAM [ARG...] [: [-n COUNT] PROGRAM [ARG...]]... | --schema FILE)",
		Short: "Start a job on this host",
		Long: `Run starts the ranks of a job, which find each other with job.Join. Any program
can read SPINDLE_JOB_RANK and SPINDLE_JOB_SIZE.

Flags after a program are that program's. A colon begins another program, with
its own -n, --env and --dir; a schema file has one such program to a line.

Output is passed on in whole lines, and stdin goes to rank 0. The first rank that
fails ends the job, and gives the exit status. No process is left behind.`,
		Example: `  spindle run -n 4 ./heat --steps 100
  spindle run --tag -n 1 ./master : -n 3 --env DEPTH=2 ./worker
  spindle run --restart 2 --schema farm.schema`,
		DisableFlagsInUseLine: true,
		PreRunE:               f.check,
		RunE:                  failing(f.run),
	}
	flags := cmd.Flags()
	f.first.AddTo(flags)
	flags.StringVarP(&f.schema, "schema", "f", "", "read the programs from `FILE`")
	flags.BoolVar(&f.plan.Tag, "tag", false, "begin each line of output with its rank")
	flags.BoolVar(&f.plan.Bind, "bind", false, "pin each rank to a core, on Linux")
	flags.BoolVar(&f.plan.KeepGoing, "keep-going", false, "let the other ranks run on when one has failed")
	flags.IntVar(&f.plan.Restarts, "restart", 0, "start a rank that fails again, up to `COUNT` times each")
	flags.DurationVar(&f.plan.Grace, "grace", launcher.DefaultGrace, "kill a process that has not ended this `TIME` after it was asked to")
	flags.StringVar(&f.idFile, "id-file", "", "write the job's id to `FILE`")
	for _, name := range []string{"ranks", "env", "restart", "grace"} {
		complete(cmd, name)
	}
	return cmd
}

func (f *runFlags) check(cmd *cobra.Command, args []string) (err error) {
	if err := rejectEmpty(cmd, "schema", "id-file"); err != nil {
		return err
	}
	switch {
	case f.plan.Restarts < 0 || f.plan.Restarts > maxRestarts:
		return fmt.Errorf("--restart %d: want 0 to %d", f.plan.Restarts, maxRestarts)
	case f.plan.Grace < 0:
		return fmt.Errorf("--grace %v: want 0 or more", f.plan.Grace)
	case f.schema == "":
		f.plan.Programs, err = f.first.CommandLine(cmd.Flags())
		return err
	case len(args) > 0 || slices.ContainsFunc(schema.FlagNames, cmd.Flags().Changed):
		return errors.New("with --schema, the programs and their -n, --env and --dir belong in the file")
	}
	return nil
}

func (f *runFlags) run(*cobra.Command) (err error) {
	if f.schema != "" {
		if f.plan.Programs, err = schema.ReadFile(f.schema); err != nil {
			return err
		}
	}
	outcome, err := launcher.Foreground(f.plan, func(id job.ID) error {
		if f.idFile == "" {
			return nil
		}
		return writeWhole(f.idFile, []byte(id.Compact()+"\n"))
	})
	if err == nil && outcome.Status != 0 {
		return jobFailure{errors.New(outcome.Reason), outcome.Status}
	}
	return err
}

// keeperCommand is the process that run starts.
func keeperCommand() *cobra.Command {
	return &cobra.Command{
		Use:    launcher.KeeperCommand,
		Hidden: true,
		RunE:   failing(func(*cobra.Command) error { return launcher.Keep() }),
	}
}
