package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spindle-go/spindle/job"
	"github.com/spindle-go/spindle/observe"
	"github.com/spindle-go/spindle/observe/view"
	"github.com/spindle-go/spindle/snapshot"
)

// findJob returns the one running job that fits the text, which may be empty.
func findJob(ctx context.Context, text string) (observe.Job, error) {
	picture, err := observe.Look(ctx, observe.Query{Job: strings.TrimSpace(text)})
	switch {
	case unanswered(err):
		return observe.Job{}, fmt.Errorf("%.256q is no folder, and no running job that answered, but some processes did not: 'spindle ps' shows them", text)
	case errors.Is(err, observe.ErrNoJob):
		return observe.Job{}, fmt.Errorf("%.256q is no folder, and no running job of yours: 'spindle ps' shows those that are", text)
	case err != nil:
		return observe.Job{}, err
	case len(picture.Jobs) == 0:
		return observe.Job{}, errors.New("no node of yours is running: give a trace's folder, or --schema to start a job")
	case len(picture.Jobs) == 1:
		return picture.Jobs[0], nil
	}
	var choices []string
	for _, j := range picture.Jobs {
		choices = append(choices, fmt.Sprintf("%q (%q)", j.ID, j.Name))
	}
	return observe.Job{}, fmt.Errorf("give one of these jobs: %s", strings.Join(choices, ", "))
}

func watchedJob(j observe.Job) view.Job {
	watched := view.Job{Title: j.Name, Look: (&follower{j}).look}
	if id, err := job.ParseID(j.ID); j.Launched && err == nil {
		watched.Title += " " + id.String()
		watched.End = func(ctx context.Context) error { return killJob(ctx, id) }
	}
	return watched
}

// follower finds a job again and again. One that no launcher has started changes its ID
// when its first node ends, and is then found by another of its nodes.
type follower struct{ last observe.Job }

func (f *follower) look(ctx context.Context) (observe.Job, error) {
	keys := []string{f.last.ID}
	for _, p := range f.last.Processes {
		if !f.last.Launched && p.PID != 0 {
			keys = append(keys, strconv.Itoa(p.PID))
		}
	}
	for _, key := range keys {
		picture, err := observe.Look(ctx, observe.Query{Job: key})
		if err != nil && !errors.Is(err, observe.ErrNoJob) {
			return observe.Job{}, err
		}
		if i := slices.IndexFunc(picture.Jobs, f.recognizes); i >= 0 {
			f.last = picture.Jobs[i]
			return f.last, nil
		}
	}
	return observe.Job{}, view.ErrEnded
}

func (f *follower) recognizes(j observe.Job) bool {
	return j.ID == f.last.ID || !j.Launched && slices.ContainsFunc(j.Processes, func(p snapshot.Process) bool {
		return p.ID != "" && slices.ContainsFunc(f.last.Processes, func(known snapshot.Process) bool { return known.ID == p.ID })
	})
}
