package worker

import (
	"bytes"
	"fmt"
	"time"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// calls times round trips to an echo, and checks every byte of every reply.
func calls(w *worker) (job.Tally, error) {
	do, err := w.openCalls()
	if err != nil {
		return nil, err
	}
	if w.rank != 0 {
		return w.phases(func(int) (job.Tally, error) { return nil, nil })
	}
	requests, rooms := newSources(w.Goroutines, w.Size), make([][]byte, w.Goroutines)
	for i := range rooms {
		rooms[i] = newPayload(w.Size).data
	}
	step := func(i int) error {
		request := requests[i].next()
		reply, err := do(i, request, rooms[i])
		if err == nil && !bytes.Equal(reply, request) {
			err = fmt.Errorf("caller %d sent %x and got %x", i, request, reply)
		}
		return err
	}
	return w.phases(func(share int) (job.Tally, error) {
		trips, elapsed, err := repeat(w.Goroutines, w.Duration/time.Duration(share), step)
		return carried(2*trips, elapsed), err
	})
}
