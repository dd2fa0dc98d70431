package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
	"github.com/spindle-go/spindle/internal/jobwire"
)

// rollCallLimit bounds the question of who is missing, once Join has run out of time.
const rollCallLimit = time.Second

// launched is the starter under spindle run.
type launched struct {
	address string
	name    Name

	// lifeline and tether are open for as long as this process is in the job.
	lifeline     *jobwire.Client
	tether       *jobwire.Client
	processGroup int
	departed     atomic.Bool
	listening    sync.WaitGroup

	// rejoining is held during Rejoin, and guards round.
	rejoining sync.Mutex
	round     int

	mu       sync.Mutex
	children map[ID]*Child
}

// underLauncher returns nil unless spindle run has started this process.
func underLauncher() (starter, error) {
	address := os.Getenv(jobwire.EnvLauncher)
	if address == "" {
		return nil, nil
	}
	name, err := ParseName(os.Getenv(jobwire.EnvName))
	if err != nil {
		return nil, fmt.Errorf("%s is set, and %s is wrong: %w", jobwire.EnvLauncher, jobwire.EnvName, err)
	}
	return &launched{address: address, name: name, children: make(map[ID]*Child)}, nil
}

func (l *launched) identify(ctx context.Context) (_ identity, err error) {
	// A program that this one starts is no rank.
	if err := os.Unsetenv(jobwire.EnvLauncher); err != nil {
		return identity{}, err
	}
	if l.lifeline, err = jobwire.DialLifeline(ctx, l.address); err != nil {
		return identity{}, err
	}
	reply, err := jobwire.Ask(ctx, l.lifeline, l.from(jobwire.Request{Op: jobwire.Hello}))
	if err != nil {
		return identity{}, err
	}
	l.processGroup = reply.ProcessGroup
	if l.tether, err = jobwire.Dial(ctx, l.address); err != nil {
		return identity{}, err
	}
	_, err = jobwire.Ask(ctx, l.tether, l.from(jobwire.Request{Op: jobwire.Tether}))
	// The scope is the launch, since its jobs talk to each other.
	return identity{name: l.name, key: reply.Key, scope: l.name.Launcher().String()}, err
}

func (l *launched) from(request jobwire.Request) jobwire.Request {
	request.From = jobwire.Process{Job: uint32(l.name.Job), Rank: l.name.Rank, Epoch: l.name.Epoch}
	return request
}

func (l *launched) call(ctx context.Context, request jobwire.Request) (jobwire.Reply, error) {
	if l.departed.Load() {
		return jobwire.Reply{}, spindle.ErrClosed
	}
	return jobwire.Call(ctx, l.address, l.from(request))
}

func (l *launched) assemble(ctx context.Context, node *spindle.Node, me spindle.Contact) (world, parent *group.Group, err error) {
	reply, err := l.arrive(ctx, me)
	if err != nil {
		return nil, nil, err
	}
	if world, err = newGroup(ctx, node, "world", reply.World); err != nil {
		return nil, nil, err
	}
	if reply.Parent != nil {
		if parent, err = newGroup(ctx, node, "parent", reply.Parent); err != nil {
			_ = world.Close() // always nil
			return nil, nil, err
		}
	}
	l.listening.Go(func() { l.listen(world) })
	return world, parent, nil
}

func newGroup(ctx context.Context, node *spindle.Node, name string, roster *jobwire.Roster) (*group.Group, error) {
	return group.New(ctx, node, group.Roster{ID: roster.ID, Name: name, Members: roster.Members})
}

// arrive asks who is missing before it gives up, because giving up ends the meeting.
func (l *launched) arrive(ctx context.Context, me spindle.Contact) (jobwire.Reply, error) {
	waiting, giveUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer giveUp(nil)
	stop := context.AfterFunc(ctx, func() { giveUp(l.rollCall(waiting, ctx.Err())) })
	defer stop()
	reply, err := jobwire.Ask(waiting, l.lifeline, jobwire.Request{Op: jobwire.Arrive, Contact: me})
	switch {
	case len(reply.Absent) > 0:
		err = &group.AbsentError{Ranks: reply.Absent, Err: context.DeadlineExceeded}
	case err != nil && ctx.Err() != nil:
		<-waiting.Done()
		err = context.Cause(waiting)
	}
	return reply, err
}

func (l *launched) rollCall(ctx context.Context, cause error) error {
	ctx, cancel := context.WithTimeout(ctx, rollCallLimit)
	defer cancel()
	reply, err := l.call(ctx, jobwire.Request{Op: jobwire.RollCall, Expired: errors.Is(cause, context.DeadlineExceeded)})
	if err != nil || len(reply.Absent) == 0 {
		return cause
	}
	return &group.AbsentError{Ranks: reply.Absent, Err: cause}
}

// listen follows restarts, and ends the process if the launcher has gone.
func (l *launched) listen(world *group.Group) {
	for {
		reply, err := l.lifeline.Recv()
		if err != nil {
			break
		}
		if r := reply.Replaced; r != nil {
			_ = world.Replace(r.Rank, r.Contact)                    // the program may have closed the group
			_ = l.lifeline.Send(jobwire.Request{Op: jobwire.Noted}) // Recv fails too
		}
	}
	if l.departed.Load() {
		return
	}
	// Stderr led to the launcher, and a write to it might hang or raise SIGPIPE.
	if unix.Getpgrp() == l.processGroup {
		_ = unix.Kill(0, unix.SIGKILL) // the rank's wrappers and children too
	}
	_ = unix.Kill(os.Getpid(), unix.SIGKILL) // cannot fail
}

// depart tells the launcher that this rank is leaving. It comes before the peers
// can tell, since of the ranks that fail, the one that departed first is blamed.
func (l *launched) depart() {
	if l.departed.Swap(true) {
		return
	}
	for _, c := range []*jobwire.Client{l.lifeline, l.tether} {
		if c != nil {
			c.Close()
		}
	}
}

func (l *launched) leave(bool) error {
	l.depart()
	l.listening.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, child := range l.children {
		_ = child.group.Close() // always nil
	}
	return nil
}
