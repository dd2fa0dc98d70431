package launch

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/jobwire"
	"github.com/spindle-go/spindle/job"
)

// signalStatus plus a signal's number is the exit status for death by it.
const signalStatus = 128

// jobState is one job. It runs, may be stopping, and has ended when it has an outcome.
type jobState struct {
	id     job.ID
	parent *jobState
	ranks  []*process // the latest of each rank

	// formed says that all ranks have arrived, and joinErr that they never will.
	formed  bool
	joinErr error
	// late are the ranks for which one has waited until its time ran out, if that is why.
	late []int
	// rejoined is the answer to the latest round of Rejoin.
	rejoined jobwire.Reply

	// stopping is the signal with which it is being ended.
	stopping syscall.Signal
	// cause is why, unless that is a failure of its own.
	cause string
	// blamed is the failed rank that departed first.
	blamed *process

	// strayGrace is when the grace began for what its ranks have left running.
	strayGrace time.Time

	outcome *jobwire.Outcome
	// told says that the outcome has been asked for.
	told bool
	// waiting want its ranks' contacts, and watching its outcome.
	waiting, watching []*client
}

// startJob starts no rank unless all programs can be found.
func (k *keeper) startJob(programs []jobwire.Program, parent *jobState) (*jobState, error) {
	size, err := jobwire.Size(programs)
	switch {
	case err != nil:
		return nil, err
	case len(k.running)+size > jobwire.MaxRanks:
		return nil, fmt.Errorf("%d more ranks: a launch runs %d at most, and has %d", size, jobwire.MaxRanks, len(k.running))
	case len(k.jobs) == math.MaxUint16:
		return nil, errors.New("the launch has used all of its 65,535 jobs")
	}
	j := &jobState{id: job.NewID(k.family, uint16(firstJob+len(k.jobs))), parent: parent}
	var ranks []*process
	for _, p := range programs {
		found, err := locate(p)
		if err != nil {
			return nil, p.Blame(err)
		}
		for range p.Count {
			ranks = append(ranks, &process{job: j, program: found, name: job.Name{Job: j.id, Rank: uint32(len(ranks))}})
		}
	}
	k.jobs = append(k.jobs, j)
	for _, p := range ranks {
		if err := k.start(p, size); err != nil {
			j.told = true
			k.stop(j, unix.SIGKILL, "could not be started")
			k.straysDue = true
			return nil, p.program.Blame(err)
		}
		j.ranks = append(j.ranks, p)
	}
	return j, nil
}

// stop ends a job. Without a cause a rank has failed, and those that departed
// before it are spared for the grace: one of them may be on its way to the exit
// that explains it.
func (k *keeper) stop(j *jobState, sig syscall.Signal, cause string) {
	for _, p := range j.ranks {
		if p.ended == 0 && (cause != "" || !p.departedBefore(j.blamed)) {
			p.end(sig)
		}
	}
	if j.stopping != 0 || j.outcome != nil {
		return
	}
	j.stopping, j.cause, j.strayGrace = sig, cause, time.Now()
	k.after(k.Grace, func() {
		for _, p := range j.ranks {
			p.end(unix.SIGKILL)
		}
	})
}

func (k *keeper) reap() {
	// The connections' order is known, so they count before any exit does.
	exits := reapChildren(k.running)
	k.noteHangUps()
	var ended []*process
	for _, e := range exits {
		delete(k.strays, e.pid)
		if p := k.running[e.pid]; p != nil {
			delete(k.running, e.pid)
			p.exited, p.status = true, e.status
			k.depart(p)
			ended = append(ended, p)
		} else {
			k.straysDue = true
		}
	}
	slices.SortFunc(ended, func(a, b *process) int { return a.departure - b.departure })
	for _, p := range ended {
		k.exited(p)
	}
}

func (k *keeper) exited(p *process) {
	j := p.job
	if p.lifeline != nil {
		p.lifeline.dismiss() // a program that has outlived its wrapper ends itself
	}
	p.final = p.exitStatus() == 0 || !k.restart(p)
	if p.final && p.exitStatus() != 0 {
		k.failed(p)
	}
	if j.allExited() {
		k.straysDue = true
	}
	k.progress(j)
}

func (k *keeper) mayRestart(p *process) bool {
	inVain := p.job.joinErr != nil && p.lifeline != nil // its Join would fail again
	return int(p.name.Epoch) < k.Restarts && p.job.stopping == 0 && !inVain
}

func (k *keeper) restart(old *process) bool {
	if !k.mayRestart(old) {
		return false
	}
	j := old.job
	p := &process{job: j, program: old.program, name: old.name, contact: old.contact, formerPID: old.pid}
	p.name.Epoch++
	if err := k.start(p, len(j.ranks)); err != nil {
		k.output.note(fmt.Sprintf("rank %d cannot be restarted: %v", p.name.Rank, err))
		return false
	}
	k.output.note(fmt.Sprintf("%s; restart %d of %d", old.obituary(), p.name.Epoch, k.Restarts))
	j.ranks[p.name.Rank], k.straysDue = p, true
	return true
}

func (k *keeper) failed(p *process) {
	j := p.job
	if j.blamed == nil || p.departedBefore(j.blamed) && (p.ended == 0 || j.cause != "") {
		j.blamed = p
	}
	switch {
	case j.stopping != 0:
	case k.KeepGoing:
		p.reported = true
		k.output.note(p.obituary() + "; the job goes on")
	default:
		k.stop(j, unix.SIGTERM, "")
		if j.parent == nil {
			k.stopSpawned()
		}
	}
}

func (k *keeper) stopSpawned() {
	for _, j := range k.jobs[1:] {
		k.stop(j, unix.SIGTERM, "was ended because the first job failed")
	}
}

// conclude is called when none of the job's processes is left.
func (k *keeper) conclude(j *jobState) {
	j.outcome = &jobwire.Outcome{}
	switch p := j.blamed; {
	case p == nil:
	case j.cause == "" || p.reported:
		j.outcome.Status, j.outcome.Reason = p.exitStatus(), p.obituary()
		if j.joinErr != nil && p.arrived {
			j.outcome.Reason += "; " + j.joinErr.Error()
		}
	default:
		j.outcome.Status, j.outcome.Reason = p.exitStatus(), fmt.Sprintf("job %v %s", j.id, j.cause)
		if p.ended == unix.SIGKILL && p.status.Signaled() {
			j.outcome.Status = signalStatus + int(j.stopping)
		}
	}
	k.progress(j)
}

func (j *jobState) describe() jobwire.Job {
	described := jobwire.Job{ID: uint32(j.id)}
	if j.parent != nil {
		described.Parent = uint32(j.parent.id)
	}
	for _, p := range j.ranks {
		described.Ranks = append(described.Ranks, p.describe())
	}
	return described
}
