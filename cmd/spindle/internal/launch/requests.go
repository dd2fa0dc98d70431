package launch

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/jobwire"
	"github.com/spindle-go/spindle/job"
)

func (k *keeper) serve(c *client, request jobwire.Request) error {
	if c.dismissed {
		return nil
	}
	if c.rank != nil {
		return k.serveLifeline(c.rank, request)
	}
	if c.spawned != nil && request.Op == jobwire.Noted {
		c.spawned = nil
		return nil
	}
	if c.asked {
		return errors.New("a connection serves one request")
	}
	c.asked = true
	switch request.Op {
	case jobwire.Describe:
		c.answer(jobwire.Reply{Launch: k.describe()})
		return nil
	case jobwire.Kill:
		return k.kill(c, job.ID(request.Job))
	case jobwire.Hello, jobwire.Tether, jobwire.RollCall, jobwire.Rejoin, jobwire.Spawn, jobwire.Child, jobwire.Wait:
		return k.serveRank(c, request)
	}
	return fmt.Errorf("the launcher knows no request %.32q: %w", request.Op, jobwire.ErrVersion)
}

func (k *keeper) serveRank(c *client, request jobwire.Request) error {
	from := job.Name{Job: job.ID(request.From.Job), Rank: request.From.Rank, Epoch: request.From.Epoch}
	j, err := k.find(request.From.Job)
	if err != nil {
		return err
	}
	if from.Rank >= uint32(len(j.ranks)) || j.ranks[from.Rank].name != from || j.ranks[from.Rank].exited {
		return fmt.Errorf("the launcher runs no process %v: a wrapper must wait for its program", from)
	}
	p := j.ranks[from.Rank]
	switch request.Op {
	case jobwire.Hello:
		return k.hello(c, p)
	case jobwire.Tether:
		if p.lifeline == nil {
			return errors.New("the rank has not said hello")
		}
		return k.tie(c, p, jobwire.Reply{})
	case jobwire.RollCall:
		p.expired = request.Expired
		c.answer(jobwire.Reply{Absent: j.absent()})
		return nil
	case jobwire.Rejoin:
		return k.rejoin(c, p, request.Round)
	case jobwire.Spawn:
		return k.spawn(c, j, request.Programs)
	}
	child, err := k.find(request.Job)
	if err != nil {
		return err
	}
	if child.parent != j {
		return fmt.Errorf("job %v was not spawned by job %v", child.id, j.id)
	}
	if request.Op == jobwire.Child {
		child.waiting = enlist(child.waiting, c)
	} else {
		child.watching = enlist(child.watching, c)
	}
	k.progress(child)
	return nil
}

// enlist drops the clients that have given up.
func enlist(list []*client, c *client) []*client {
	return append(slices.DeleteFunc(list, func(c *client) bool { return c.dismissed }), c)
}

func (k *keeper) spawn(c *client, parent *jobState, programs []jobwire.Program) error {
	if parent.stopping != 0 {
		return fmt.Errorf("job %v is being ended", parent.id)
	}
	j, err := k.startJob(programs, parent)
	if err == nil {
		c.spawned, j.waiting = j, []*client{c}
	}
	return err
}

func (k *keeper) kill(c *client, id job.ID) error {
	const cause = "was ended on request"
	if id.Family() == k.family && id.Local() <= firstJob {
		k.mourners = enlist(k.mourners, c)
		k.interrupt(unix.SIGTERM, cause)
		return nil
	}
	j, err := k.find(uint32(id))
	if err != nil {
		return err
	}
	j.watching = enlist(j.watching, c)
	k.stop(j, unix.SIGTERM, cause)
	k.progress(j)
	return nil
}

func (k *keeper) describe() *jobwire.Launch {
	launch := &jobwire.Launch{Family: k.family}
	for _, j := range k.jobs {
		if j.outcome == nil {
			launch.Jobs = append(launch.Jobs, j.describe())
		}
	}
	return launch
}
