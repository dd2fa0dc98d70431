package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/spindle-go/spindle/internal/jobwire"
	"github.com/spindle-go/spindle/job"
)

// launcherPatience is how long a launcher may take to describe itself.
const launcherPatience = 5 * time.Second

func killCommand() *cobra.Command {
	var list, asJSON bool
	var id job.ID
	cmd := &cobra.Command{
		Use:   "kill (JOB | --list)",
		Short: "End a job that spindle run has started",
		Long: `Kill ends one of your jobs on this host, and returns when its processes have
gone. A spawned job ends alone; a launch's first job takes the others with it.

JOB is [family,local], or the one number that --list, run's --id-file and
SPINDLE_JOB_ID give.`,
		Example: `  spindle kill --list
  spindle kill '[4711,2]'
  spindle kill $(cat job.id)`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			switch {
			case list == (len(args) == 1):
				return errors.New("give a job, or --list to see them")
			case list:
				return nil
			case asJSON:
				return errors.New("--json goes with --list")
			}
			switch id, err = job.ParseID(strings.TrimSpace(args[0])); {
			case err != nil:
				return fmt.Errorf("%w; 'spindle kill --list' shows your jobs' IDs", err)
			case id == job.AnyID || id == job.InvalidID:
				return fmt.Errorf("%q is not one job", args[0])
			}
			return nil
		},
		RunE: failing(func(cmd *cobra.Command) error {
			if list {
				return listJobs(cmd, asJSON)
			}
			return killJob(cmd.Context(), id)
		}),
	}
	cmd.Flags().BoolVarP(&list, "list", "l", false, "list your running jobs")
	cmd.Flags().BoolVar(&asJSON, "json", false, "with --list, print one JSON object per job")
	return cmd
}

func killJob(ctx context.Context, id job.ID) error {
	address := jobwire.Address(id.Family())
	asking, cancel := context.WithTimeout(ctx, launcherPatience)
	defer cancel()
	reply, err := jobwire.Call(asking, address, jobwire.Request{Op: jobwire.Describe})
	if err != nil && !errors.Is(err, jobwire.ErrGone) {
		return fmt.Errorf("ask the launcher of job %v: %w", id, err)
	}
	isIt := func(j jobwire.Job) bool { return id.Local() <= 1 || job.ID(j.ID) == id }
	if err != nil || !slices.ContainsFunc(reply.Launch.Jobs, isIt) {
		return fmt.Errorf("no job %v of yours is running: 'spindle kill --list' shows those that are", id)
	}
	if _, err := jobwire.Call(ctx, address, jobwire.Request{Op: jobwire.Kill, Job: uint32(id)}); !errors.Is(err, jobwire.ErrGone) {
		return err
	}
	return nil
}

// jobRow is one line of the list.
type jobRow struct {
	Job      job.ID   `json:"job"`
	ID       uint32   `json:"id"`
	Parent   job.ID   `json:"parent,omitzero"`
	Ranks    int      `json:"ranks"`
	Running  int      `json:"running"`
	Programs []string `json:"programs"`
}

func listJobs(cmd *cobra.Command, asJSON bool) error {
	ctx, cancel := context.WithTimeout(cmd.Context(), launcherPatience)
	defer cancel()
	launches, err := jobwire.List(ctx)
	var rows []jobRow
	for _, l := range launches {
		for _, j := range l.Jobs {
			row := jobRow{Job: job.ID(j.ID), ID: j.ID, Parent: job.ID(j.Parent), Ranks: len(j.Ranks)}
			for _, rank := range j.Ranks {
				if rank.State != jobwire.Exited {
					row.Running++
				}
				if !slices.Contains(row.Programs, rank.Program) {
					row.Programs = append(row.Programs, rank.Program)
				}
			}
			rows = append(rows, row)
		}
	}
	switch {
	case asJSON:
		for _, row := range rows {
			if err := json.NewEncoder(cmd.OutOrStdout()).Encode(row); err != nil {
				return err
			}
		}
	case len(rows) > 0:
		return errors.Join(err, printJobs(cmd.OutOrStdout(), rows))
	case err == nil:
		fmt.Fprintln(cmd.ErrOrStderr(), "no job of yours is running")
	}
	return err
}

func printJobs(w io.Writer, rows []jobRow) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tJOB\tPARENT\tRUNNING\tPROGRAMS")
	for _, row := range rows {
		parent := "-"
		if row.Parent != 0 {
			parent = row.Parent.String()
		}
		programs := strings.Trim(fmt.Sprintf("%q", row.Programs), "[]")
		fmt.Fprintf(table, "%d\t%v\t%s\t%d/%d\t%s\n", row.ID, row.Job, parent, row.Running, row.Ranks, programs)
	}
	return table.Flush()
}
