// Package host holds what the benchmark asks of the operating system: CPU
// affinity, child processes and a private network.
//
// A child dies with the process that started it. Only Linux is supported;
// elsewhere the package compiles, and its calls fail.
package host

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// stopGrace lets an MPI launcher remove its shared-memory files.
	stopGrace = 3 * time.Second
	maxOutput = 16 << 10
)

// Command describes a child process.
type Command struct {
	Args []string
	// Env is added to this process's environment.
	Env []string
	// CPUs confines the child from its first instruction; nil does not.
	CPUs []int
}

// Process is a child that has been started.
type Process struct {
	name   string
	cancel context.CancelFunc
	output tail
	done   chan struct{}
	err    error // written before done is closed
}

// Start starts c in a process group of its own. The caller must call Stop.
func Start(c Command) (*Process, error) {
	ctx, cancel := context.WithCancel(context.Background())
	p := &Process{name: filepath.Base(c.Args[0]), cancel: cancel, done: make(chan struct{})}
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Env = append(os.Environ(), c.Env...)
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	cmd.SysProcAttr = childAttr()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = stopGrace

	started := make(chan error)
	go func() {
		// The kernel kills the child when the thread that forked it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := OnCPUs(c.CPUs, cmd.Start)
		started <- err
		if cmd.Process != nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		cancel()
		return nil, fmt.Errorf("start %s: %w", p.name, err)
	}
	return p, nil
}

// Output runs c to its end, and returns what it printed.
func Output(ctx context.Context, c Command) (string, error) {
	p, err := Start(c)
	if err != nil {
		return "", err
	}
	defer p.Stop()
	if err := p.Wait(ctx); err != nil {
		return "", err
	}
	return p.Output(), nil
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns nil once the process has ended with success. Its error quotes the output.
func (p *Process) Wait(ctx context.Context) error {
	var err error
	select {
	case <-p.done:
		err = p.err
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s: %w; it printed %q", p.name, err, p.Output())
	}
	return nil
}

// Stop ends the process if it still runs, and waits for it.
func (p *Process) Stop() {
	p.cancel()
	<-p.done
}

// Output returns the end of what the process has printed, on either stream.
func (p *Process) Output() string { return p.output.String() }

// CPUTime is the user and system time that this process has used.
func CPUTime() (time.Duration, error) {
	var usage unix.Rusage
	if err := unix.Getrusage(unix.RUSAGE_SELF, &usage); err != nil {
		return 0, os.NewSyscallError("getrusage", err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), nil
}

// tail keeps the last maxOutput bytes written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, b...)
	t.text = t.text[max(0, len(t.text)-maxOutput):]
	return len(b), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(string(t.text))
}
