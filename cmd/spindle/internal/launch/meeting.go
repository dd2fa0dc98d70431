package launch

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
	"github.com/spindle-go/spindle/internal/jobwire"
)

const (
	// noticeLimit bounds a restarted rank's wait for survivors that do not answer.
	noticeLimit = 2 * time.Second
	// A rank that joins costs the keeper two pipes, a lifeline, a tether and a request.
	descriptorsPerRank = 5
	spareDescriptors   = 32
)

func (k *keeper) hello(c *client, p *process) error {
	if p.lifeline != nil {
		return fmt.Errorf("%v has called Join before: a rank joins once", p.name)
	}
	// Otherwise the last ranks would wait in the backlog until their time ran out.
	var limit unix.Rlimit
	need := uint64(descriptorsPerRank*len(k.running) + spareDescriptors)
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil && limit.Cur < need {
		return fmt.Errorf("the launcher needs %d descriptors for %d ranks, and may have %d: raise ulimit -Hn", need, len(k.running), limit.Cur)
	}
	err := k.tie(c, p, jobwire.Reply{Key: k.key, ProcessGroup: p.pid})
	if err == nil {
		p.lifeline = c
	}
	return err
}

// tie makes the end of c the departure of p.
func (k *keeper) tie(c *client, p *process, reply jobwire.Reply) error {
	if err := k.hangUps.watch(c); err != nil {
		return err
	}
	c.rank = p
	c.send(reply)
	return nil
}

func (k *keeper) serveLifeline(p *process, request jobwire.Request) error {
	switch {
	case request.Op == jobwire.Arrive && !p.arrived:
		p.arrived, p.contact = true, request.Contact
		if p.job.formed {
			k.announce(p)
		}
	case request.Op == jobwire.Noted && len(p.unnoted) > 0:
		p.unnoted = p.unnoted[1:]
	default:
		return fmt.Errorf("request %.32q is out of turn", request.Op)
	}
	k.progress(p.job)
	return nil
}

// announce tells the survivors of a restarted rank.
func (k *keeper) announce(p *process) {
	for _, other := range p.job.ranks {
		if other.joined && other.departure == 0 {
			other.unnoted = append(other.unnoted, p)
			other.lifeline.send(jobwire.Reply{Replaced: &jobwire.Replacement{Rank: int(p.name.Rank), Contact: p.contact}})
		}
	}
	k.after(noticeLimit, func() {
		p.overdue = true
		k.progress(p.job)
	})
}

// progress answers whoever can be answered after a change in j.
func (k *keeper) progress(j *jobState) {
	k.form(j)
	j.admit()
	k.regroup(j)
	if j.formed || j.joinErr != nil {
		for _, c := range j.waiting {
			if j.formed {
				c.send(jobwire.Reply{Job: uint32(j.id), World: j.roster(j.bridge())}) // the client hangs up
			} else {
				j.told = j.told || !c.dismissed
				c.refuse(fmt.Errorf("job %v: %w", j.id, j.joinErr))
			}
		}
		j.waiting = nil
	}
	if j.outcome != nil {
		for _, c := range j.watching {
			j.told = j.told || !c.dismissed
			c.answer(jobwire.Reply{Outcome: j.outcome})
		}
		j.watching = nil
	}
}

// gone reports whether p has departed and no other process will take its place.
func (k *keeper) gone(p *process) bool {
	return p.departure != 0 && (!k.mayRestart(p) || p.final)
}

func (k *keeper) form(j *jobState) {
	if j.formed || j.joinErr != nil {
		return
	}
	var first *process
	for _, p := range j.ranks {
		if k.gone(p) && (first == nil || p.departedBefore(first)) {
			first = p
		}
	}
	switch {
	case first == nil:
		j.formed = !slices.ContainsFunc(j.ranks, func(p *process) bool { return !p.arrived || p.departure != 0 })
	case !first.arrived:
		j.joinErr = fmt.Errorf("rank %d %s without joining", first.name.Rank, first.fate())
	default:
		j.joinErr = fmt.Errorf("rank %d %s before all had joined", first.name.Rank, first.fate())
		if absent := j.absent(); len(absent) > 0 {
			j.joinErr = &group.AbsentError{Ranks: absent, Err: j.joinErr}
			if first.expired {
				j.late = absent
			}
		}
	}
}

// absent lists the ranks that are running and have not arrived.
func (j *jobState) absent() []int {
	var absent []int
	for i, p := range j.ranks {
		if !p.arrived && p.departure == 0 {
			absent = append(absent, i)
		}
	}
	return absent
}

// admit lets the ranks that wait in Join return.
func (j *jobState) admit() {
	var reply jobwire.Reply
	for _, p := range j.ranks {
		switch {
		case !p.arrived || p.joined || p.departure != 0:
		case j.joinErr != nil:
			p.lifeline.answer(jobwire.Reply{Error: j.joinErr.Error(), Absent: j.late})
		case j.formed && (p.overdue || !j.awaitsNotes(p)):
			if reply.World == nil {
				reply.World = j.roster("world" + j.id.String())
				if j.parent != nil {
					reply.Parent = j.parent.roster(j.bridge())
				}
			}
			p.joined = true
			p.lifeline.send(reply)
		}
	}
}

func (j *jobState) awaitsNotes(p *process) bool {
	return p.name.Epoch > 0 && slices.ContainsFunc(j.ranks, func(other *process) bool {
		return other.departure == 0 && slices.Contains(other.unnoted, p)
	})
}

// bridge names the groups through which a spawned job and its parent talk.
func (j *jobState) bridge() string { return "bridge" + j.id.String() }

// roster needs no ID that is unique beyond the launch, since the key is the launch's own.
func (j *jobState) roster(id string) *jobwire.Roster {
	members := make([]spindle.Contact, len(j.ranks))
	for i, p := range j.ranks {
		members[i] = p.contact
	}
	return &jobwire.Roster{ID: id, Members: members}
}

func (k *keeper) rejoin(c *client, p *process, round int) error {
	j := p.job
	switch {
	case !p.joined:
		return errors.New("the rank has not joined")
	case round < j.rejoined.Round && j.rejoined.World.Members[p.name.Rank] == p.contact:
		// It gave up just as the others were answered, and they count on it.
		c.answer(j.rejoined)
		return nil
	case p.rejoining != nil:
		p.rejoining.refuse(errors.New("the rank has called Rejoin again"))
	}
	p.rejoining = c
	k.progress(j)
	return nil
}

// regroup ends a round of Rejoin when all ranks are in it, or one never will be.
func (k *keeper) regroup(j *jobState) {
	waits := func(p *process) bool { return p.rejoining != nil && !p.rejoining.dismissed && p.departure == 0 }
	if !slices.ContainsFunc(j.ranks, waits) {
		return
	}
	var reply jobwire.Reply
	if i := slices.IndexFunc(j.ranks, k.gone); i >= 0 {
		reply.Error = fmt.Sprintf("rank %d %s, and will not be restarted", i, j.ranks[i].fate())
	} else if slices.ContainsFunc(j.ranks, func(p *process) bool { return !waits(p) }) {
		return
	} else {
		reply.Round = j.rejoined.Round + 1
		reply.World = j.roster(fmt.Sprintf("world%v.%d", j.id, reply.Round))
		j.rejoined = reply
	}
	for _, p := range j.ranks {
		if p.rejoining != nil {
			p.rejoining.answer(reply)
			p.rejoining = nil
		}
	}
}
