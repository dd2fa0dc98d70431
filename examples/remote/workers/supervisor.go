package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/spindle-go/spindle/remote"
)

const maxRestarts = 5

type worker struct {
	process *process
	pid     *actor.PID
	job     int64 // 0 while it has none
}

// supervisor gives each worker one job at a time, so it knows what a death has lost.
type supervisor struct {
	remote   *remote.Remote
	workers  map[string]*worker // by address
	waiting  []int64
	restarts int
	killed   bool

	finished int
	sum      int64
	done     chan error
}

func newSupervisor(r *remote.Remote) *supervisor {
	s := &supervisor{remote: r, workers: map[string]*worker{}, done: make(chan error, 1)}
	for job := range int64(jobs) {
		s.waiting = append(s.waiting, job+1)
	}
	return s
}

func (s *supervisor) Receive(c actor.Context) {
	switch m := c.Message().(type) {
	case *actor.Started:
		for range poolSize {
			s.hire(c)
		}
	case *wrapperspb.Int64Value:
		// Terminated can overtake a last answer, whose job has been handed out again.
		if w := s.workers[c.Sender().Address]; w != nil {
			s.sum += m.Value
			if s.finished++; s.finished == jobs {
				s.finish(nil)
			}
			s.assign(c, w)
		}
	case *actor.Terminated:
		s.replace(c, s.workers[m.Who.Address])
	}
}

func (s *supervisor) hire(c actor.Context) {
	p, err := startProcess()
	if err != nil {
		s.finish(err)
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	pid, err := s.remote.Spawn(ctx, p.address, kind)
	if err != nil {
		s.finish(errors.Join(err, p.stop()))
		return
	}
	w := &worker{process: p, pid: pid}
	s.workers[pid.Address] = w
	c.Watch(pid)
	s.assign(c, w)
}

func (s *supervisor) assign(c actor.Context, w *worker) {
	if w.job = 0; len(s.waiting) == 0 {
		return
	}
	w.job, s.waiting = s.waiting[0], s.waiting[1:]
	if w.job == fatalJob && !s.killed {
		s.killed = true
		w.process.kill()
	}
	c.Request(w.pid, wrapperspb.Int64(w.job))
}

func (s *supervisor) replace(c actor.Context, w *worker) {
	delete(s.workers, w.pid.Address)
	w.process.kill() // it may only have been cut off
	if w.job != 0 {
		fmt.Printf("a worker died with job %d\n", w.job)
		s.waiting = append(s.waiting, w.job)
	}
	if s.restarts++; s.restarts > maxRestarts {
		s.finish(errors.New("workers keep dying"))
		return
	}
	s.hire(c)
}

// finish reports the first outcome only.
func (s *supervisor) finish(err error) {
	select {
	case s.done <- err:
	default:
	}
}
