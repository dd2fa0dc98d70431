package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	launcher "github.com/spindle-go/spindle/cmd/spindle/internal/launch"
	"github.com/spindle-go/spindle/cmd/spindle/internal/schema"
	"github.com/spindle-go/spindle/job"
	"github.com/spindle-go/spindle/observe"
	"github.com/spindle-go/spindle/observe/view"
)

const traceVariable = "SPINDLE_TRACE"

type viewOptions struct {
	target, schema, listen string
	run                    int
}

func viewCommand() *cobra.Command {
	var o viewOptions
	cmd := &cobra.Command{
		Use:   "view [JOB | DIR | --schema FILE]",
		Short: "Show a live job or a recorded trace on a web page",
		Long: `View serves a page on loopback, and prints its address: each process's state and
waiting messages, who waits for whom, the traffic, and a timeline.

It shows one of your running jobs, as 'spindle ps' names them, or the only one;
or the trace in a folder that SPINDLE_TRACE named; or a job that it starts from
a schema file, with tracing on. It runs until it is interrupted, and then ends
only a job that it has started.

The address has a token in it. Whoever has that can see the job, and end it.`,
		Example: `  spindle view
  spindle view '[4711,1]'
  spindle view --schema farm.schema
  spindle view traces --listen 127.0.0.1:7070`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		PreRunE:           o.check,
		RunE:              failing(o.execute),
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.schema, "schema", "f", "", "start the job in `FILE`, as run does")
	flags.StringVar(&o.listen, "listen", "127.0.0.1:0", "serve at `ADDRESS`, which must be on loopback")
	flags.IntVar(&o.run, "run", 0, "take the folder's run number `N`, as 'trace --list' has them")
	complete(cmd, "listen")
	complete(cmd, "run")
	return cmd
}

func (o *viewOptions) check(cmd *cobra.Command, args []string) error {
	if len(args) == 1 {
		if o.target = args[0]; o.target == "" {
			return errors.New("the job or folder is empty")
		}
	}
	if port, ok := strings.CutPrefix(o.listen, "localhost:"); ok {
		o.listen = "127.0.0.1:" + port
	}
	switch at, err := netip.ParseAddrPort(o.listen); {
	case err != nil || !at.Addr().IsLoopback():
		return fmt.Errorf("--listen %q: want a port on loopback, such as 127.0.0.1:7070; ssh -L reaches it from elsewhere", o.listen)
	case o.schema != "" && o.target != "":
		return errors.New("give --schema, or a job or folder, not both")
	case cmd.Flags().Changed("run") && (o.run < 1 || !isFolder(o.target)):
		return fmt.Errorf("--run %d: want a trace's folder, whose runs count from 1", o.run)
	}
	return rejectEmpty(cmd, "schema")
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (o *viewOptions) execute(cmd *cobra.Command) error {
	listener, err := net.Listen("tcp", o.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	if o.schema != "" {
		return o.launch(cmd, listener)
	}
	handler, err := o.open(cmd.Context())
	if err != nil {
		return err
	}
	interrupted := interruptions()
	return servePage(cmd, listener, handler).until(interrupted)
}

func (o *viewOptions) open(ctx context.Context) (*view.Handler, error) {
	if isFolder(o.target) {
		t, err := (&traceOptions{dir: o.target, run: o.run}).load()
		if err != nil {
			return nil, err
		}
		folder, err := filepath.Abs(o.target)
		return view.Recorded(filepath.Base(folder), t), err
	}
	found, err := findJob(ctx, o.target)
	if err != nil {
		if ext := filepath.Ext(o.target); ext == ".json" || ext == ".sptrace" {
			return nil, fmt.Errorf("%.256q: give the folder that %s named, not a file; merged JSON is for Perfetto", o.target, traceVariable)
		}
		return nil, err
	}
	return view.Live(watchedJob(found)), nil
}

var errInterruptedEarly = errors.New("interrupted while the job was starting")

// launch runs the schema's job, and serves on when that has ended by itself.
func (o *viewOptions) launch(cmd *cobra.Command, listener net.Listener) (err error) {
	plan := launcher.Plan{Grace: launcher.DefaultGrace}
	if plan.Programs, err = schema.ReadFile(o.schema); err != nil {
		return err
	}
	interrupted := interruptions()
	folder := os.Getenv(traceVariable)
	if folder == "" {
		if folder, err = os.MkdirTemp("", "spindle-view"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	}
	// The ranks may run in other folders.
	if folder, err = filepath.Abs(folder); err != nil {
		return err
	}
	if err := os.Setenv(traceVariable, folder); err != nil {
		return err
	}
	var page *pageServer
	outcome, err := launcher.Foreground(plan, func(id job.ID) error {
		if len(interrupted) > 0 { // perhaps before the launcher listened for signals
			return errInterruptedEarly
		}
		watched := watchedJob(observe.Job{ID: id.Compact(), Name: filepath.Base(o.schema), Launched: true})
		watched.Trace = folder
		page = servePage(cmd, listener, view.Live(watched))
		return nil
	})
	switch {
	case errors.Is(err, errInterruptedEarly):
		return nil
	case page == nil:
		return err
	case err != nil || len(interrupted) > 0:
		return errors.Join(err, page.close())
	case outcome.Status != 0:
		fmt.Fprintln(cmd.ErrOrStderr(), printable(outcome.Reason))
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "the job has ended; its page is served until you interrupt")
	return page.until(interrupted)
}

// interruptions leaves SIGHUP ignored under nohup. It takes SIGPIPE, so that a closed
// stderr does not end the program before it has tidied up.
func interruptions() <-chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signals
}
