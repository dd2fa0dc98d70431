package launch

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/jobwire"
	"github.com/spindle-go/spindle/job"
)

// sweepPause is how often the strays are looked at while some are being ended.
const sweepPause = 100 * time.Millisecond

// child is a child process of ours.
type child struct{ pid, group int }

// exit is a child that has been reaped.
type exit struct {
	pid    int
	status unix.WaitStatus
}

// sweep ends the strays that are due, and concludes the jobs that have none left.
// A stray is a rank's descendant that has become the keeper's child. It may live
// for as long as its job does, unless its rank has been restarted.
func (k *keeper) sweep() {
	held := make(map[*jobState]bool)
	last, ending := len(k.running) == 0, false
	for _, c := range children() {
		if k.running[c.pid] != nil {
			continue
		}
		owner, superseded := k.ownerOf(c)
		if !last && !superseded && (owner == nil || !owner.job.allExited()) {
			continue
		}
		if !k.endStray(c, owner, superseded) {
			continue
		}
		ending = true
		if owner != nil && !superseded {
			held[owner.job] = true
		}
	}
	if ending && !k.sweepArmed {
		k.sweepArmed = true
		k.after(sweepPause, func() { k.sweepArmed, k.straysDue = false, true })
	}
	for _, j := range k.jobs {
		if j.outcome == nil && j.allExited() && !held[j] && (!last || !ending) {
			k.conclude(j)
		}
	}
}

func (j *jobState) allExited() bool {
	return !slices.ContainsFunc(j.ranks, func(p *process) bool { return !p.exited })
}

// ownerOf finds the rank that a stray came from, by its process group or else by
// its variables. With neither, it is ended when the last job is.
func (k *keeper) ownerOf(c child) (owner *process, superseded bool) {
	for _, j := range k.jobs {
		for _, p := range j.ranks {
			if j.outcome == nil && (p.pid == c.group || p.formerPID == c.group) {
				return p, p.pid != c.group
			}
		}
	}
	name, err := job.ParseName(lookUp(environOf(c.pid), jobwire.EnvName))
	if err != nil {
		return nil, false
	}
	j, err := k.find(uint32(name.Job))
	if err != nil || name.Rank >= uint32(len(j.ranks)) {
		return nil, false
	}
	owner = j.ranks[name.Rank]
	return owner, owner.name != name
}

// endStray reports whether the stray is worth waiting for.
func (k *keeper) endStray(c child, owner *process, superseded bool) bool {
	if errors.Is(unix.Kill(c.pid, 0), unix.EPERM) {
		return false
	}
	// The grace is one for all generations, or a chain of forks could go on for ever.
	since := &k.strayGrace
	if owner != nil {
		since = &owner.job.strayGrace
	}
	if since.IsZero() && !superseded {
		*since = time.Now()
	}
	var sig syscall.Signal
	switch {
	case superseded || k.merciless || time.Since(*since) >= k.Grace:
		sig = unix.SIGKILL
	case k.strays[c.pid], owner != nil && owner.ended != 0 && owner.pid == c.group:
		return true // it has been asked, and a second signal would cut its clean-up short
	default:
		sig = unix.SIGTERM
	}
	k.strays[c.pid] = true
	signalChild(c.pid, sig)
	signalChild(c.pid, unix.SIGCONT)
	return true
}
