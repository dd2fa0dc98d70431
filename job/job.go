package job

import (
	"errors"
	"sync"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
)

// Job is this process's part in a job. Its methods are safe from many goroutines.
type Job struct {
	name    Name
	starter starter
	node    *spindle.Node
	me      spindle.Contact

	world, self, parent *group.Group

	closeOnce sync.Once
	closeErr  error
}

// Name returns this process's name. Its node has the same, as it prints.
func (j *Job) Name() Name { return j.name }

// Node returns the node that carries the job's groups. The program may use it
// too, in any space whose name does not begin with "spindle/".
func (j *Job) Node() *spindle.Node { return j.node }

// World returns the group of all the job's processes.
func (j *Job) World() *group.Group { return j.world }

// Self returns the group of this process alone.
func (j *Job) Self() *group.Group { return j.self }

// Parent returns the group of the job that spawned this one, or nil.
func (j *Job) Parent() *group.Group { return j.parent }

// Close closes the node, and with it all groups, and tells the launcher that the
// process leaves in good order. It loses nothing that was sent, and does not wait
// for the other ranks to call it. Later calls return the same result.
func (j *Job) Close() error {
	j.closeOnce.Do(func() {
		// spindle run blames the rank that left first, so it must hear before the peers do.
		if l, ok := j.starter.(*launched); ok {
			l.depart()
		}
		j.closeErr = j.release(true)
	})
	return j.closeErr
}

// release undoes as much of a Join as has happened.
func (j *Job) release(joined bool) error {
	var errs []error
	for _, g := range []*group.Group{j.parent, j.self, j.world} {
		if g != nil {
			errs = append(errs, g.Close())
		}
	}
	if j.node != nil {
		errs = append(errs, j.node.Close())
	}
	return errors.Join(append(errs, j.starter.leave(joined))...)
}
