package actors

import (
	"context"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// job is a piece of a connection's I/O, which runs in a goroutine because nothing
// interrupts an actor that blocks. A connection has one at most.
type job struct {
	cancel context.CancelFunc
	done   chan struct{}
	result outcome // the goroutine's until done is closed
}

// startJob runs f for up to limit, and then tells the actor jobDone.
func (a *connActor) startJob(limit time.Duration, f func(context.Context) outcome) {
	a.stopJob()
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	j := &job{cancel: cancel, done: make(chan struct{})}
	a.job = j
	go func() {
		defer a.conn.mailbox.tell(jobDone{j})
		defer close(j.done)
		defer cancel()
		if err := guard(a.node.log, "a connection's I/O", func() error { j.result = f(ctx); return nil }); err != nil {
			j.result.err = err
		}
	}()
}

// awaitJob is the behaviour of a state that lasts as long as its job, and then
// goes on in one of two ways.
func (a *connActor) awaitJob(ctx actor.Context, succeeded func(outcome), failed func(error)) {
	msg, ok := ctx.Message().(jobDone)
	if !ok {
		a.always(ctx)
		return
	}
	switch o, current := a.finishJob(msg); {
	case !current:
	case o.err != nil:
		failed(o.err)
	default:
		succeeded(o)
	}
}

// finishJob returns what a job left, unless it has been stopped since.
func (a *connActor) finishJob(msg jobDone) (outcome, bool) {
	if msg.job != a.job {
		return outcome{}, false
	}
	a.job = nil
	return msg.job.result, true
}

// stopJob ends the job, and closes what it has made.
func (a *connActor) stopJob() {
	if j := a.job; j != nil {
		a.job = nil
		j.cancel()
		<-j.done
		j.result.close(a.node)
	}
}
