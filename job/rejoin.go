package job

import (
	"context"
	"errors"
	"fmt"

	"github.com/spindle-go/spindle/group"
	"github.com/spindle-go/spindle/internal/jobwire"
)

var errRejoining = errors.New("another goroutine is in Rejoin")

// Rejoin returns a new group of the job's current processes, with the ranks of
// World. After spindle run has restarted a rank, that is how collectives work
// again. Every rank calls it, the restarted one included, and it waits for all.
// The caller closes the group.
//
// A rank that has failed is waited for if it will be restarted. One that has gone
// for good is an error that names it: use [group.Group.Shrink] then. Under another
// launcher the error is [errors.ErrUnsupported].
func (j *Job) Rejoin(ctx context.Context) (*group.Group, error) {
	g, err := j.rejoin(ctx)
	if err != nil {
		return nil, fmt.Errorf("job: rejoin: %w", err)
	}
	return g, nil
}

func (j *Job) rejoin(ctx context.Context) (*group.Group, error) {
	l, err := j.launcher()
	if err != nil {
		return nil, err
	}
	if !l.rejoining.TryLock() {
		return nil, errRejoining
	}
	defer l.rejoining.Unlock()
	reply, err := j.ask(ctx, jobwire.Request{Op: jobwire.Rejoin, Round: l.round})
	if err != nil {
		return nil, err
	}
	l.round = reply.Round
	// The other ranks have their answer, so it is too late to give up.
	return newGroup(context.WithoutCancel(ctx), j.node, "world", reply.World)
}
