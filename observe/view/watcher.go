package view

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spindle-go/spindle/observe"
	"github.com/spindle-go/spindle/observe/trace"
)

const (
	// pause is the least time between two snapshots, and between two readings of the trace.
	pause = 500 * time.Millisecond
	// rest times as long as one has taken passes before the next, to leave the job its cores.
	rest = 4
	// lookPatience bounds one snapshot.
	lookPatience = 30 * time.Second
)

// ErrEnded is what a Job's Look returns once the job has gone.
var ErrEnded = errors.New("the job has ended")

// Job is a live job.
type Job struct {
	Title string
	// Look takes a snapshot. After any error but [ErrEnded] it is tried again.
	Look func(context.Context) (observe.Job, error)
	// End ends the job, and is nil if nothing can.
	End func(context.Context) error
	// Trace is the folder where it records. If it is empty, the snapshots may name one.
	Trace string
}

// watcher follows a live job: one goroutine takes its snapshots, and one reads its trace.
type watcher struct {
	job     Job
	cancel  context.CancelFunc
	running sync.WaitGroup
	// asked says that a page has fetched something since the trace was last read.
	asked atomic.Bool
	// looking and loading keep the snapshots, and the readings, in order.
	looking, loading sync.Mutex
	finder           runFinder // under loading

	mu               sync.Mutex
	history          history
	index            *index
	folder           string
	lookErr, loadErr error
	// settled says that the trace has been read after the job's end.
	settled  bool
	revision int
	record   *record // nil after a change
}

func watch(job Job) *watcher {
	ctx, cancel := context.WithCancel(context.Background())
	w := &watcher{job: job, cancel: cancel, folder: job.Trace, index: newIndex(&trace.Trace{})}
	w.running.Go(func() {
		repeat(ctx, func() bool {
			_, _, err := w.look(ctx)
			return !errors.Is(err, ErrEnded)
		})
	})
	w.running.Go(func() {
		repeat(ctx, func() bool { return !w.asked.Swap(false) || !w.load() })
	})
	return w
}

func repeat(ctx context.Context, step func() (again bool)) {
	for began := time.Now(); step(); began = time.Now() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(pause, rest*time.Since(began))):
		}
	}
}

func (w *watcher) close() {
	w.cancel()
	w.running.Wait()
}

func (w *watcher) change(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
	w.revision++
	w.record = nil
}

// look takes a snapshot, and adds it to the history.
func (w *watcher) look(ctx context.Context) (observe.Job, time.Time, error) {
	w.looking.Lock()
	defer w.looking.Unlock()
	ctx, cancel := context.WithTimeout(ctx, lookPatience)
	defer cancel()
	job, err := w.job.Look(ctx)
	taken := time.Now()
	w.change(func() {
		w.lookErr = nil
		switch {
		case w.history.ended:
		case errors.Is(err, ErrEnded):
			w.history.add(taken, observe.Job{})
			w.history.ended = true
		case err != nil:
			w.lookErr = err
		default:
			w.history.add(taken, job)
			for _, p := range job.Processes {
				w.folder = cmp.Or(w.folder, p.Trace)
			}
		}
	})
	return job, taken, err
}

// load reads the trace again, and reports whether that was for the last time.
func (w *watcher) load() (settled bool) {
	w.loading.Lock()
	defer w.loading.Unlock()
	w.mu.Lock()
	folder, ended, settled, x := w.folder, w.history.ended, w.settled, w.index
	nodes := w.history.nodes()
	w.mu.Unlock()
	if settled || (folder == "" || len(nodes) == 0) && !ended {
		return settled
	}
	var err error
	if folder != "" {
		var t *trace.Trace
		if t, err = w.finder.load(folder, nodes); err == nil {
			x = newIndex(t)
		}
	}
	w.change(func() { w.index, w.loadErr, w.settled = x, err, ended })
	return ended
}

func (w *watcher) current() *record {
	w.asked.Store(true)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.record != nil {
		return w.record
	}
	r := newRecord(w.index, &w.history)
	r.source, r.changing, r.revision = sourceLive, !w.settled, w.revision
	if w.history.ended {
		r.source = sourceEnded
	}
	if w.lookErr != nil {
		r.notes = append(r.notes, "The last snapshot failed: "+w.lookErr.Error()+".")
	}
	switch {
	case r.traced():
	case w.folder == "":
		r.notes = append(r.notes, "This job records no trace, so the timeline is built from snapshots. Set SPINDLE_TRACE to see every call and message.")
	case w.loadErr != nil:
		r.notes = append(r.notes, "The timeline is built from snapshots, as there is no trace to read: "+w.loadErr.Error()+".")
	default:
		r.notes = append(r.notes, "The timeline is built from snapshots until the trace has been read.")
	}
	w.record = r
	return r
}
