package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
	"github.com/spindle-go/spindle/internal/jobwire"
)

// Program is one part of a job to spawn. Ranks are numbered through the parts in order.
type Program struct {
	// Path is the program. Without a slash it is looked for in PATH, and otherwise
	// from Dir.
	Path string
	// Args are its arguments, without its own name.
	Args []string
	// Count is the number of ranks that run it. Zero means one.
	Count int
	// Env holds NAME=VALUE pairs, which add to the variables of spindle run.
	Env []string
	// Dir is where it runs: by default, the caller's working directory.
	Dir string
}

// Child is a job that this one has spawned.
type Child struct {
	id     ID
	group  *group.Group
	parent *Job
}

// ExitError says that a rank of a spawned job has failed or was killed.
type ExitError struct {
	Job ID
	// Status is the exit status of the rank that failed first, or 128+n if signal n
	// killed it.
	Status int
	// Reason names that rank, or what else has ended the job.
	Reason string
}

func (e *ExitError) Error() string { return "job: " + strings.TrimPrefix(e.Reason, "job ") }

// Spawn has spindle run start another job of this family, and returns when all of
// its ranks have called Join. One rank calls it; the others can pass the ID to
// [Job.Child]. If ctx ends first, the new job is ended.
//
// A failure of the new job ends only that job. Under another launcher the error is
// [errors.ErrUnsupported].
func (j *Job) Spawn(ctx context.Context, programs ...Program) (*Child, error) {
	child, err := j.spawn(ctx, programs)
	if err != nil {
		return nil, fmt.Errorf("job: spawn: %w", err)
	}
	return child, nil
}

func (j *Job) spawn(ctx context.Context, programs []Program) (*Child, error) {
	request := jobwire.Request{Op: jobwire.Spawn}
	for _, p := range programs {
		dir, err := filepath.Abs(p.Dir)
		if err != nil {
			return nil, err
		}
		request.Programs = append(request.Programs, jobwire.Program{
			Count:   cmp.Or(p.Count, 1),
			Command: jobwire.Convert[jobwire.Text](append([]string{p.Path}, p.Args...)),
			Env:     jobwire.Convert[jobwire.Text](p.Env),
			Dir:     jobwire.Text(dir),
		})
	}
	return j.reach(ctx, request)
}

// Child returns a job that any rank of this one has spawned. In one process it is
// always the same *Child.
func (j *Job) Child(ctx context.Context, id ID) (*Child, error) {
	child, err := j.reach(ctx, jobwire.Request{Op: jobwire.Child, Job: uint32(id)})
	if err != nil {
		return nil, fmt.Errorf("job: child %v: %w", id, err)
	}
	return child, nil
}

func (j *Job) reach(ctx context.Context, request jobwire.Request) (*Child, error) {
	l, err := j.launcher()
	if err != nil {
		return nil, err
	}
	reply, err := j.ask(ctx, request)
	if err != nil {
		return nil, err
	}
	id := ID(reply.Job)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.children[id] == nil {
		// The job is running, so it is too late to give up.
		g, err := newGroup(context.WithoutCancel(ctx), j.node, "child "+id.String(), reply.World)
		if err != nil {
			return nil, err
		}
		l.children[id] = &Child{id: id, group: g, parent: j}
	}
	return l.children[id], nil
}

func (j *Job) launcher() (*launched, error) {
	if l, ok := j.starter.(*launched); ok {
		return l, nil
	}
	return nil, fmt.Errorf("%w: only spindle run starts processes for a running job, and it did not start this one", errors.ErrUnsupported)
}

// ask calls the launcher, and gives up when the job is closed.
func (j *Job) ask(ctx context.Context, request jobwire.Request) (jobwire.Reply, error) {
	l, err := j.launcher()
	if err != nil {
		return jobwire.Reply{}, err
	}
	open, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(j.node.Context(), cancel)()
	reply, err := l.call(open, request)
	if err != nil && open.Err() != nil {
		err = cmp.Or(ctx.Err(), spindle.ErrClosed)
	}
	return reply, err
}

// ID returns the job's id, which spindle kill takes too.
func (c *Child) ID() ID { return c.id }

// Group addresses the job's ranks, which answer through their [Job.Parent]. This
// process is no member, so only point-to-point calls work.
func (c *Child) Group() *group.Group { return c.group }

// Wait returns when all of the job's processes have gone, with an [*ExitError] if
// it failed or was killed. ctx ends only the wait. A failure that no rank has waited
// for gives spindle run its exit status.
func (c *Child) Wait(ctx context.Context) error {
	reply, err := c.parent.ask(ctx, jobwire.Request{Op: jobwire.Wait, Job: uint32(c.id)})
	switch {
	case err != nil:
		return fmt.Errorf("job: wait for %v: %w", c.id, err)
	case reply.Outcome.Status != 0:
		return &ExitError{Job: c.id, Status: reply.Outcome.Status, Reason: reply.Outcome.Reason}
	}
	return nil
}

// Kill ends the job as spindle kill does, and returns when its processes have gone.
// It is no error if the job has ended already. ctx ends only the wait.
func (c *Child) Kill(ctx context.Context) error {
	if _, err := c.parent.ask(ctx, jobwire.Request{Op: jobwire.Kill, Job: uint32(c.id)}); err != nil {
		return fmt.Errorf("job: kill %v: %w", c.id, err)
	}
	return nil
}
