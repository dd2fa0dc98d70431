package harness

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// roleVariable is mainRole, or the index of a peer.
	roleVariable = "HARNESS_ROLE"
	// pipesVariable is set if descriptors 3 and 4 lead to the parent.
	pipesVariable = "HARNESS_PIPES"
	mainRole      = "main"
	// stepDone is a child's last word. Without it, a child that never found
	// its test would pass.
	stepDone = "harness: done"
)

// process is the test binary, executed again to play one role.
type process struct {
	cmd    *exec.Cmd
	pipe   *pipe
	exited chan struct{}
	err    error // written before exited is closed
}

func (sc Scene) startProcess(test, role string, env []string, output io.Writer, hungUp func()) (*process, error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ours, theirs, err := pipeEnds()
	if err != nil {
		return nil, err
	}
	defer theirs.close()

	cmd := exec.Command(binary, childArgs(test)...)
	cmd.Env = slices.Concat(env, []string{roleVariable + "=" + role, pipesVariable + "=1"})
	cmd.Stdout, cmd.Stderr = output, output
	cmd.ExtraFiles = []*os.File{theirs.in, theirs.out}
	cmd.SysProcAttr = diesWithParent()
	if sc.OwnNetworks {
		if err := Isolate(cmd); err != nil {
			ours.close()
			return nil, err
		}
	}
	cmd.WaitDelay = grace

	p := &process{cmd: cmd, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the forking thread ends, and
		// a poller that later locked this thread would end it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if err := cmd.Start(); err != nil {
			started <- err
			return
		}
		awaitExit := watchExit(cmd.Process.Pid)
		started <- nil
		awaitExit()
		p.err = cmd.Wait()
		close(p.exited)
	}()
	if err := <-started; err != nil {
		ours.close()
		return nil, err
	}
	p.pipe = newPipe(ours, hungUp)
	return p, nil
}

// finish waits for the process, kills it after limit, and says how it fared.
func (p *process) finish(limit time.Duration) error {
	defer p.pipe.close()
	select {
	case <-p.exited:
	case <-time.After(limit):
		p.kill()
		return fmt.Errorf("killed: still running after %v", limit)
	}
	if p.err != nil {
		return p.err
	}
	for n := range p.pipe.inbox {
		if n.Step == stepDone {
			return nil
		}
	}
	return errors.New("ended without playing its role")
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended already
	<-p.exited
}

// parentPipe returns nil in a process that the harness did not start.
func parentPipe(hungUp func()) (*pipe, error) {
	if os.Getenv(pipesVariable) == "" {
		return nil, nil
	}
	const in, out = 3, 4
	for _, fd := range []int{in, out} {
		unix.CloseOnExec(fd)
		if err := unix.SetNonblock(fd, true); err != nil {
			return nil, fmt.Errorf("descriptor %d from the parent: %w", fd, err)
		}
	}
	return newPipe(ends{os.NewFile(in, "from parent"), os.NewFile(out, "to parent")}, hungUp), nil
}

// childArgs selects exactly one test, and passes on the suite's own flags.
func childArgs(test string) []string {
	levels := strings.Split(test, "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	args := []string{"-test.run=" + strings.Join(levels, "/")}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") || f.Name == "test.short" || f.Name == "test.gocoverdir" {
			args = append(args, "-"+f.Name+"="+f.Value.String())
		}
	})
	return args
}

// choosesDevice matches the settings that say where RDMA is on this machine, or
// which transport a library is to use.
var choosesDevice = regexp.MustCompile(`^SPINDLE_(VERBS(_UD)?_(DEVICE|PORT|GID\w*)|UCX_(TRANSPORTS|DEVICES|LIBRARY)|FABRIC_(PROVIDER|DOMAIN|LIBRARY))=`)

// cleanEnv keeps the user's settings from changing what a test means, and spares
// each child the second that the race detector sleeps at exit.
func cleanEnv() []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "SPINDLE_") && !choosesDevice.MatchString(v)
	})
	return append(env, strings.TrimSpace("GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE")))
}
