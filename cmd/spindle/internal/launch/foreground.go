package launch

import (
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/jobwire"
	"github.com/spindle-go/spindle/job"
)

// backgroundPause is how often a launcher in the background looks whether the
// terminal has become its own.
const backgroundPause = 100 * time.Millisecond

var endingSignals = []syscall.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT}

// catch leaves SIGHUP ignored under nohup, so that the ranks inherit that.
func catch(signals ...syscall.Signal) chan os.Signal {
	caught := make(chan os.Signal, len(signals))
	for _, sig := range signals {
		if sig != unix.SIGHUP || !signal.Ignored(sig) {
			signal.Notify(caught, sig)
		}
	}
	return caught
}

// Foreground runs a launch with this process's streams and signals, and takes
// a terminal's input for good. If started returns an error, the launch is ended.
func Foreground(plan Plan, started func(job.ID) error) (jobwire.Outcome, error) {
	signals := catch(append([]syscall.Signal{unix.SIGUSR1, unix.SIGUSR2, unix.SIGTSTP, unix.SIGCONT}, endingSignals...)...)
	defer signal.Stop(signals)
	if err := adoptOrphans(); err != nil {
		return jobwire.Outcome{}, err
	}
	inherited := children() // from a shell that has exec'd this program
	stdin := os.Stdin
	if _, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP); err == nil {
		var typed *os.File
		if stdin, typed, err = os.Pipe(); err != nil {
			return jobwire.Outcome{}, err
		}
		defer stdin.Close()
		go relayTerminal(typed)
		_, err = unix.IoctlGetWinsize(unix.Stdout, unix.TIOCGWINSZ)
		plan.Prompt = err == nil
	}
	outcome, err := watch(plan, stdin, signals, started)
	if errors.Is(err, errKeeperLost) {
		killOrphans(inherited)
	}
	return outcome, err
}

func watch(plan Plan, stdin *os.File, signals <-chan os.Signal, started func(job.ID) error) (jobwire.Outcome, error) {
	l, err := start(plan, stdin, os.Stdout, os.Stderr)
	if err != nil {
		return jobwire.Outcome{}, err
	}
	go func() {
		for sig := range signals {
			l.signal(sig.(syscall.Signal))
			if sig == unix.SIGTSTP {
				_ = unix.Kill(os.Getpid(), unix.SIGSTOP) // cannot fail
			}
		}
	}()
	refused := started(l.id)
	if refused != nil {
		l.signal(unix.SIGTERM)
	}
	outcome, err := l.wait()
	return outcome, errors.Join(refused, err)
}

// relayTerminal stands in for rank 0, which is outside the terminal's session and
// so would take the shell's input while the launcher is in the background.
func relayTerminal(to *os.File) {
	defer to.Close()
	buf := make([]byte, 4096)
	for {
		if _, err := unix.Poll([]unix.PollFd{{Events: unix.POLLIN}}, -1); errors.Is(err, unix.EINTR) {
			continue
		}
		if inBackground() {
			time.Sleep(backgroundPause)
			continue
		}
		n, err := os.Stdin.Read(buf)
		if _, failed := to.Write(buf[:n]); err != nil || failed != nil {
			return
		}
	}
}

func inBackground() bool {
	owner, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP)
	return err == nil && owner != unix.Getpgrp()
}

// killOrphans does the work of a keeper that has died. Each generation becomes
// this process's children when the one before it is dead.
func killOrphans(spared []child) {
	for killed := true; killed; {
		killed = false
		for _, c := range children() {
			if !slices.ContainsFunc(spared, func(s child) bool { return s.pid == c.pid }) && unix.Kill(c.pid, unix.SIGKILL) == nil {
				_, _ = unix.Wait4(c.pid, nil, 0, nil) // if interrupted, the next round finds it
				killed = true
			}
		}
	}
}
