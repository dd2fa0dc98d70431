package launch

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/cmd/spindle/internal/affinity"
	"github.com/spindle-go/spindle/internal/jobwire"
	"github.com/spindle-go/spindle/job"
)

// process is one epoch of one rank. It leads a process group.
type process struct {
	job     *jobState
	program *program
	name    job.Name
	pid     int
	// formerPID is that of the previous epoch.
	formerPID int
	cpu       int

	// lifeline is the connection on which it has said Hello.
	lifeline *client
	// contact is the previous epoch's until it has arrived.
	contact spindle.Contact
	// arrived says that it waits in Join or has passed it, and joined that it has passed.
	arrived, joined bool
	// expired says that its Join has run out of time.
	expired bool
	// unnoted are the restarted ranks that it has been told of and not answered for.
	unnoted []*process
	// overdue says that it has waited long enough for such answers.
	overdue bool
	// rejoining is its waiting Rejoin.
	rejoining *client

	// departure is its place in the order in which ranks left their jobs, or 0.
	departure int
	// ended is the last signal with which the keeper has tried to end it.
	ended  syscall.Signal
	exited bool
	status unix.WaitStatus
	// final says that it has exited and has not been restarted.
	final bool
	// reported says that its failure has been noted while the job ran.
	reported bool
}

func (k *keeper) start(p *process, size int) error {
	cmd := &exec.Cmd{
		Path: p.program.path,
		Args: jobwire.Convert[string](p.program.Command),
		Dir:  string(p.program.Dir),
		Env: slices.Concat(p.program.environ, []string{
			jobwire.EnvLauncher + "=" + k.listener.Addr().String(),
			jobwire.EnvName + "=" + p.name.String(),
			jobwire.EnvID + "=" + p.name.Job.Compact(),
			jobwire.EnvRank + "=" + strconv.Itoa(int(p.name.Rank)),
			jobwire.EnvEpoch + "=" + strconv.Itoa(int(p.name.Epoch)),
			jobwire.EnvSize + "=" + strconv.Itoa(size),
		}),
		SysProcAttr: rankAttributes(),
	}
	reads := p.job.parent == nil && p.name.Rank == 0
	if reads {
		cmd.Stdin = os.Stdin
	}
	stdout, stderr, err := k.output.open(k.tag(p), reads && k.Prompt)
	if err == nil {
		defer stdout.Close()
		defer stderr.Close()
		cmd.Stdout, cmd.Stderr = stdout, stderr
		if k.cpus == nil {
			err = cmd.Start()
		} else {
			p.cpu = k.idlestCPU()
			err = affinity.Start(cmd, p.cpu)
		}
	}
	if err != nil {
		return fmt.Errorf("start rank %d: %w", p.name.Rank, err)
	}
	p.pid = cmd.Process.Pid
	k.running[p.pid] = p
	_ = cmd.Process.Release() // the loop reaps it; this never fails
	return nil
}

func (k *keeper) tag(p *process) string {
	switch {
	case !k.Tag:
		return ""
	case p.job.parent == nil:
		return fmt.Sprintf("[%d] ", p.name.Rank)
	}
	return fmt.Sprintf("[%d,%d] ", p.name.Job.Local(), p.name.Rank)
}

func (k *keeper) idlestCPU() int {
	load := make(map[int]int)
	for _, p := range k.running {
		load[p.cpu]++
	}
	return slices.MinFunc(k.cpus, func(a, b int) int { return load[a] - load[b] })
}

// signal goes to the whole process group, so that it passes a wrapper.
func (p *process) signal(sig syscall.Signal) {
	if !p.exited {
		signalChild(p.pid, sig)
	}
}

// signalChild is for a child that has not been reaped, which keeps both its pid
// and a process group of that number from being anybody else's.
func signalChild(pid int, sig syscall.Signal) {
	// These fail if there is no such group, or for a program that runs as another user.
	_ = unix.Kill(-pid, sig)
	if group, err := unix.Getpgid(pid); err == nil && group != pid {
		_ = unix.Kill(pid, sig)
	}
}

func (p *process) end(sig syscall.Signal) {
	if !p.exited {
		p.ended = sig
		p.signal(sig)
		p.signal(unix.SIGCONT) // a stopped process would not act on it
	}
}

func (k *keeper) depart(p *process) {
	if p.departure == 0 {
		k.departures++
		p.departure = k.departures
	}
}

func (p *process) departedBefore(other *process) bool {
	return p.departure != 0 && p.departure < other.departure
}

func (p *process) exitStatus() int {
	if p.status.Signaled() {
		return signalStatus + int(p.status.Signal())
	}
	return p.status.ExitStatus()
}

func (p *process) obituary() string {
	return fmt.Sprintf("rank %d (%v, %q, pid %d) %s", p.name.Rank, p.name, p.program.Command[0], p.pid, p.fate())
}

// fate says how a process has departed.
func (p *process) fate() string {
	switch {
	case !p.exited:
		return "left the job"
	case p.status.Signaled():
		return "was killed by " + signalName(p.status.Signal())
	}
	return fmt.Sprintf("exited with status %d", p.status.ExitStatus())
}

func (p *process) describe() jobwire.Rank {
	rank := jobwire.Rank{
		Process: jobwire.Process{Job: uint32(p.name.Job), Rank: p.name.Rank, Epoch: p.name.Epoch},
		Name:    p.name.String(),
		PID:     p.pid,
		Program: string(p.program.Command[0]),
		State:   jobwire.Started,
	}
	switch {
	case p.exited:
		rank.State, rank.Status = jobwire.Exited, p.exitStatus()
	case p.departure != 0:
		rank.State = jobwire.Left
	case p.arrived:
		rank.State = jobwire.Joined
	}
	return rank
}
