// Package launch runs jobs on this host.
//
// The caller of [Foreground] only watches. A second process, the keeper, starts the
// ranks, serves them and passes their output on. It has a session of its own, so
// nothing that is aimed at the caller's process group reaches it, and it kills
// every descendant when the caller has gone. On Linux it is a subreaper, so no
// descendant can slip away.
//
// Only the keeper's loop starts, signals and reaps processes, and it signals only
// children that it has not reaped, and their process groups. So it never meets a
// pid that has been used again.
package launch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/jobwire"
	"github.com/spindle-go/spindle/job"
)

// KeeperCommand is the argument with which this program must call [Keep].
const KeeperCommand = "run-keeper"

// DefaultGrace is a Plan's usual Grace.
const DefaultGrace = 3 * time.Second

// Plan is what to launch. All but Programs and Prompt holds for spawned jobs too.
type Plan struct {
	Programs []jobwire.Program
	// Tag begins each line of output with its rank.
	Tag bool
	// Bind pins each rank to a CPU.
	Bind bool
	// KeepGoing lets a job outlive a rank that has failed.
	KeepGoing bool
	// Restarts is how often each rank may be started again after it has failed.
	Restarts int
	// Grace is the time between asking a process to end and killing it.
	Grace time.Duration
	// Prompt shows rank 0's unfinished lines when it pauses, for a user who types.
	Prompt bool
}

// order goes to the keeper: a Plan first, and then signals.
type order struct {
	Plan   Plan `json:",omitzero"`
	Signal syscall.Signal
}

// report comes from the keeper: the Job if it has started, and then the Outcome.
type report struct {
	Job     job.ID
	Outcome *jobwire.Outcome
}

// launch is a first job and those that are spawned from it.
type launch struct {
	id     job.ID // of the first job
	keeper *exec.Cmd

	sending sync.Mutex
	line    *jobwire.Conn[order, report]
}

// errKeeperLost means that the ranks' descendants may still be running.
var errKeeperLost = errors.New("the process that kept the job has died")

// start starts the ranks, and gives stdin to rank 0. Any stream may be nil. The
// launch ends with this process at the latest. The caller must call wait.
func start(plan Plan, stdin *os.File, stdout, stderr io.Writer) (*launch, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	l := &launch{keeper: exec.Command(program, KeeperCommand), line: jobwire.NewConn[order, report](ours)}
	if stdin != nil {
		l.keeper.Stdin = stdin
	}
	l.keeper.Stdout, l.keeper.Stderr = stdout, stderr
	l.keeper.ExtraFiles = []*os.File{theirs}
	l.keeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = l.keeper.Start()
	theirs.Close()
	if err != nil {
		ours.Close()
		return nil, err
	}
	if err := l.line.Send(order{Plan: plan}); err != nil {
		return nil, errors.Join(err, l.release())
	}
	first, err := l.line.Recv()
	switch {
	case err != nil:
		return nil, l.lost()
	case first.Outcome != nil:
		return nil, errors.Join(errors.New(first.Outcome.Reason), l.release())
	}
	l.id = first.Job
	return l, nil
}

func socketPair() (ours, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	unix.CloseOnExec(fds[0])
	unix.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "keeper"), os.NewFile(uintptr(fds[1]), "launcher"), nil
}

// signal passes sig to every rank. SIGINT, SIGTERM, SIGHUP and SIGQUIT also end
// the launch: when the grace is over, or at once if one has come before.
func (l *launch) signal(sig syscall.Signal) {
	l.sending.Lock()
	defer l.sending.Unlock()
	_ = l.line.Send(order{Signal: sig}) // wait tells if the keeper has gone
}

// wait returns when no process of the launch is left, and its output is written.
func (l *launch) wait() (jobwire.Outcome, error) {
	last, err := l.line.Recv()
	if err != nil || last.Outcome == nil {
		return jobwire.Outcome{}, l.lost()
	}
	return *last.Outcome, l.release()
}

func (l *launch) release() error {
	l.line.Close()
	return l.keeper.Wait()
}

func (l *launch) lost() error {
	_ = l.release() // the state says it all
	return fmt.Errorf("%w: %v", errKeeperLost, l.keeper.ProcessState)
}
