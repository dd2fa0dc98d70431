package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
	"github.com/spindle-go/spindle/internal/jobwire"
	"github.com/spindle-go/spindle/internal/snapwire"
	"github.com/spindle-go/spindle/snapshot"
)

// Query says what to look at. The zero Query is all of this user's nodes on this host,
// with the ranks that their jobs have elsewhere.
type Query struct {
	// Job keeps only the jobs with that ID or Name, or with a process of that PID,
	// name or program, with or without its folder. Any form that job.ParseID reads
	// will do.
	Job string
	// Nodes, of this process, are looked at instead of the host's.
	Nodes []*spindle.Node
	// Group's members are looked at instead, wherever they are. It excludes Nodes.
	Group *group.Group
	// Patience is how long all processes together may take to answer one round of
	// questions, of which there are four at most. By default 2 s.
	Patience time.Duration
}

// ErrNoJob means that nothing fits a Query's Job. Where some processes have not answered,
// so that the job may be theirs, the error is [context.DeadlineExceeded] as well.
var ErrNoJob = errors.New("no such job")

const (
	defaultPatience = 2 * time.Second
	// settleTime lies between the two snapshots of a deadlock. An announced message is
	// pulled, and a grant of budget arrives, in far less.
	settleTime = 250 * time.Millisecond
)

// Look takes a picture. Where it suspects a deadlock it looks again after a quarter of a
// second, and names only what has not changed. A process that does not answer is
// [snapshot.Missing], and no error.
func Look(ctx context.Context, q Query) (Picture, error) {
	switch {
	case q.Patience < 0:
		return Picture{}, fmt.Errorf("observe: the patience %v is negative", q.Patience)
	case q.Group != nil && len(q.Nodes) != 0:
		return Picture{}, errors.New("observe: a query has Nodes or a Group, not both")
	case slices.Contains(q.Nodes, nil):
		return Picture{}, errors.New("observe: a node is nil")
	}
	l := &looker{Query: q, silent: map[snapwire.Socket]error{}}
	l.Patience = cmp.Or(q.Patience, defaultPatience)
	first, err := l.round(ctx)
	if err != nil {
		return Picture{}, err
	}
	picture := first
	if slices.ContainsFunc(first.Jobs, func(j Job) bool { return len(findDeadlocks(j.Processes, j.Processes)) != 0 }) {
		select {
		case <-time.After(settleTime):
		case <-ctx.Done():
		}
		if picture, err = l.round(ctx); err != nil {
			return Picture{}, err
		}
		for i := range picture.Jobs {
			j := &picture.Jobs[i]
			if before := slices.IndexFunc(first.Jobs, func(b Job) bool { return b.ID == j.ID }); before >= 0 {
				j.Deadlocks = findDeadlocks(first.Jobs[before].Processes, j.Processes)
			}
		}
	}
	for i := range picture.Jobs {
		j := &picture.Jobs[i]
		r := newRoster(j.Processes)
		j.Edges, j.Holdups = r.edges(), r.holdups()
	}
	return picture, nil
}

// looker takes the rounds of one Look.
type looker struct {
	Query
	// silent nodes are not waited for again.
	silent          map[snapwire.Socket]error
	silentLaunchers error
}

// round returns a picture without edges and deadlocks.
func (l *looker) round(ctx context.Context) (Picture, error) {
	p := Picture{Version: snapshot.Version, Taken: time.Now()}
	var s sighting
	switch {
	case ctx.Err() != nil:
	case l.Group != nil:
		asking, cancel := context.WithTimeout(ctx, l.Patience)
		defer cancel()
		p.Jobs = []Job{jobOfGroup(l.Group.Snapshots(asking))}
	case len(l.Nodes) != 0:
		for _, node := range l.Nodes {
			s.processes = append(s.processes, node.Snapshot())
		}
		p.Jobs = s.jobs()
	default:
		var err error
		if s, err = l.sweep(ctx); err != nil {
			return Picture{}, fmt.Errorf("observe: %w", err)
		}
		if p.Jobs = s.jobs(); l.silentLaunchers != nil {
			p.Warnings = []string{l.silentLaunchers.Error()}
		}
	}
	if l.Job != "" {
		p.Jobs = slices.DeleteFunc(p.Jobs, func(j Job) bool { return !j.fits(l.Job) && !s.launchedAs(j, l.Job) })
	}
	var completing sync.WaitGroup
	for i := range p.Jobs {
		completing.Go(func() {
			l.complete(ctx, &p.Jobs[i], s.sockets)
			fillDatatypes(p.Jobs[i].Processes)
		})
	}
	completing.Wait()
	switch {
	case ctx.Err() != nil:
		return Picture{}, ctx.Err()
	case l.Job != "" && len(p.Jobs) == 0 && (len(l.silent) != 0 || l.silentLaunchers != nil):
		return Picture{}, fmt.Errorf("observe: %w: %.64q, but not all processes have answered: %w", ErrNoJob, l.Job, context.DeadlineExceeded)
	case l.Job != "" && len(p.Jobs) == 0:
		return Picture{}, fmt.Errorf("observe: %w: %.64q", ErrNoJob, l.Job)
	case p.Jobs == nil:
		p.Jobs = []Job{}
	}
	return p, nil
}

// sweep asks the nodes and the launchers of this host, all at once.
func (l *looker) sweep(ctx context.Context) (sighting, error) {
	sockets, err := snapwire.List()
	if err != nil {
		return sighting{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, l.Patience)
	defer cancel()
	s := sighting{sockets: map[string]snapwire.Socket{}}
	answers, errs := make([][]snapshot.Process, len(sockets)), make([]error, len(sockets))
	var asking sync.WaitGroup
	for i, socket := range sockets {
		if errs[i] = l.silent[socket]; errs[i] == nil {
			asking.Go(func() { answers[i], errs[i] = socket.Ask(ctx, snapwire.Request{}) })
		}
	}
	s.launches, l.silentLaunchers = jobwire.List(ctx)
	asking.Wait()
	for i, socket := range sockets {
		switch err := errs[i]; {
		case err == nil:
			s.processes, s.sockets[socket.Key] = append(s.processes, answers[i][0]), socket
		case !errors.Is(err, snapwire.ErrGone) && !errors.Is(err, snapwire.ErrStranger):
			p := missing(err.Error())
			p.ID, p.PID = socket.Key, socket.PID
			s.processes, l.silent[socket] = append(s.processes, p), err
		}
	}
	return s, nil
}

// complete has one of the job's ranks gather those that have no socket here.
func (l *looker) complete(ctx context.Context, j *Job, sockets map[string]snapwire.Socket) {
	unseen := func(p snapshot.Process) bool { return p.State == snapshot.Missing && p.Reason == reasonUnseen }
	via := slices.IndexFunc(j.Processes, func(p snapshot.Process) bool {
		_, here := sockets[snapwire.KeyOf(p.ID)]
		_, joined := worldOf(&p)
		return here && joined
	})
	if via < 0 || !slices.ContainsFunc(j.Processes, unseen) {
		return
	}
	// The answer needs time of its own, after the last member's has run out.
	ctx, cancel := context.WithTimeout(ctx, l.Patience)
	defer cancel()
	all, err := sockets[snapwire.KeyOf(j.Processes[via].ID)].Ask(ctx, snapwire.Request{Gather: l.Patience * 3 / 4})
	if err != nil {
		return // they stay unseen
	}
	for rank, p := range all[:min(len(all), len(j.Processes))] {
		if old := &j.Processes[rank]; unseen(*old) {
			p.PID, p.Program = cmp.Or(p.PID, old.PID), cmp.Or(p.Program, old.Program)
			*old = p
		}
	}
	j.Name = programsOf(j.Processes)
}
