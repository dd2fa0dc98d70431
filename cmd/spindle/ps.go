package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/spindle-go/spindle/observe"
)

func psCommand() *cobra.Command {
	var query observe.Query
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "ps [JOB]",
		Short: "Show what your programs wait for, and name deadlocks",
		Long: `Ps finds your running nodes on this host, and the ranks that their jobs have
elsewhere. It shows the calls that each is blocked in and the messages that
wait for it, and names deadlocks. It never shows a payload.

JOB is an ID that ps or 'kill --list' prints, or the PID, program or node name
of one of the job's processes. A deadlock does not change the exit status.`,
		Example: `  spindle ps
  spindle ps heat
  spindle ps --json $(cat job.id)`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(_ *cobra.Command, args []string) error {
			if query.Patience <= 0 {
				return fmt.Errorf("--timeout %v: want more than 0", query.Patience)
			}
			if len(args) == 1 {
				if query.Job = strings.TrimSpace(args[0]); query.Job == "" {
					return errors.New("the job is empty")
				}
			}
			return nil
		},
		RunE: failing(func(cmd *cobra.Command) error { return ps(cmd, query, asJSON) }),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object per job")
	cmd.Flags().DurationVar(&query.Patience, "timeout", 2*time.Second, "how long the processes may take to answer")
	return cmd
}

// psRow is one line of the JSON.
type psRow struct {
	Version int       `json:"version"`
	Taken   time.Time `json:"taken"`
	observe.Job
}

// unanswered reports whether a job that was not found may be one whose processes are silent.
func unanswered(err error) bool {
	return errors.Is(err, observe.ErrNoJob) && errors.Is(err, context.DeadlineExceeded)
}

func ps(cmd *cobra.Command, query observe.Query, asJSON bool) error {
	picture, err := observe.Look(cmd.Context(), query)
	switch {
	case unanswered(err):
		return fmt.Errorf("no job %.64q is among those that answered, but some processes did not within %v: raise --timeout, or see 'spindle ps'", query.Job, query.Patience)
	case errors.Is(err, observe.ErrNoJob):
		return fmt.Errorf("no job %.64q of yours is running: 'spindle ps' shows those that are", query.Job)
	case err != nil:
		return err
	case len(picture.Jobs) == 0:
		fmt.Fprintln(cmd.ErrOrStderr(), "no node of yours is running")
	}
	for _, warning := range picture.Warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", printable(warning))
	}
	if picture.Warnings = nil; !asJSON {
		return picture.WriteText(cmd.OutOrStdout())
	}
	for _, j := range picture.Jobs {
		if err := json.NewEncoder(cmd.OutOrStdout()).Encode(psRow{picture.Version, picture.Taken, j}); err != nil {
			return err
		}
	}
	return nil
}
