package worker

import (
	"fmt"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// Every process of a run calls the same adapter, which sets up its side of one
// system. Rank 0 calls or sends, and only it gets a function back. The others
// serve in goroutines of the system's own, and report a failure with fail.
type (
	// call makes one round trip for one goroutine. The reply may lie in room.
	call func(caller int, request, room []byte) (reply []byte, err error)
	// send hands over a message for all receivers, and does not keep data.
	send func(data []byte) error

	// A callAdapter serves an echo in rank 1.
	callAdapter func(w *worker) (call, error)
	// A sendAdapter has each receiver deliver one message at a time. None that
	// is sent after every process has returned from it may be lost.
	sendAdapter func(w *worker, deliver func(data []byte)) (send, error)
)

// topic names the subject, the method or the actor that a run uses.
const topic = "t"

func (w *worker) openCalls() (call, error) {
	var adapter callAdapter
	switch {
	case w.Door == job.Remote:
		adapter = actorCalls
	case w.Door == job.NetConn:
		adapter = connCalls
	case w.onSpindle():
		adapter = rpcCalls
	case w.Link == job.NATS:
		adapter = natsCalls
	case w.Link == job.GRPCUnix, w.Link == job.GRPCTCP:
		adapter = grpcCalls
	default:
		return nil, fmt.Errorf("link %q makes no calls", w.Link)
	}
	return adapter(w)
}

func (w *worker) openSends(deliver func([]byte)) (send, error) {
	var adapter sendAdapter
	switch {
	case w.Door == job.Remote:
		adapter = actorSends
	case w.onSpindle():
		adapter = pubsubSends
	case w.Link == job.NATS:
		adapter = natsSends
	default:
		return nil, fmt.Errorf("link %q publishes nothing", w.Link)
	}
	return adapter(w, deliver)
}

// receivers counts the processes that are neither rank 0 nor a broker.
func (w *worker) receivers() int {
	if w.Link == job.NATS {
		return w.Processes - 2
	}
	return w.Processes - 1
}

func (w *worker) receives() bool { return w.rank >= 1 && w.rank <= w.receivers() }

// fail ends the run, unless err is nil or the run is over. It never blocks.
func (w *worker) fail(err error) {
	if err == nil {
		return
	}
	select {
	case w.outcome <- err:
	default:
	}
}

// phases calls phase with warmUpShare, and then with 1 for the timed part. No
// process leaves either before all are through it.
func (w *worker) phases(phase func(share int) (job.Tally, error)) (job.Tally, error) {
	var tally job.Tally
	meet := func() error { _, err := w.meet(""); return err }
	warmUp := func() error { _, err := phase(warmUpShare); return err }
	measure := func() (err error) { tally, err = phase(1); return err }
	go func() {
		for _, step := range []func() error{meet, warmUp, meet, w.ready, measure, meet} {
			if err := step(); err != nil {
				w.fail(err)
				return
			}
		}
		w.outcome <- nil
	}()
	if err := <-w.outcome; err != nil {
		return nil, err
	}
	return tally, nil
}

// warmUpShare is how many times shorter than the run its warm-up is.
const warmUpShare = 8
