// Package worker is one process of a run: Spindle's, a Go peer's or a floor's.
//
// Each loop is written once, against Spindle's own Send and Recv or against a
// door's adapter, so every Go system does the same work. The C programs mirror
// the former. A worker has no timeouts: the driver bounds the run, and the
// worker dies with the driver.
package worker

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

var loops = map[job.Work]func(*worker) (job.Tally, error){
	job.PingPong:   pingPong,
	job.Echo:       pingPong,
	job.Stream:     stream,
	job.Posted:     posted,
	job.Unexpected: unexpected,
	job.FanOut:     fanOut,
	job.Concurrent: concurrent,
	job.Sparse:     sparse,
	job.Busy:       busy,
	job.Copy:       copyFloor,
	job.Call:       calls,
	job.Flood:      flood,
	job.Feed:       feed,

	job.PutPingPong: putPingPong,
	job.PutStream:   putStream,
	job.Get:         gets,
	job.FetchAdd:    fetchAdds,
	job.Loan:        loanPingPong,

	job.Barrier:     barriers,
	job.Bcast:       broadcasts,
	job.BcastStream: broadcasts,
	job.AllReduce:   allReduces,
}

type worker struct {
	job.Job
	ctx  context.Context
	rank int
	// leads is true of the even rank of a pair, which dials, starts and times, and of
	// rank 0 of a group.
	leads bool

	control net.Conn
	orders  *bufio.Scanner
	// cleanUp runs last to first, once the driver has made its second probe.
	cleanUp []func() error
	// untimed is the part of the current phase that was set-up.
	untimed time.Duration
	// outcome takes the first failure of a door's callbacks, or the end of its phases.
	outcome chan error
}

// Main does one job. args are the control socket and the rank; package crew
// describes the dialogue. After an error the process should end at once.
func Main(args []string) error {
	if len(args) != 2 {
		return errors.New("a worker needs a socket and a rank")
	}
	rank, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	control, err := net.Dial("unix", args[0])
	if err != nil {
		return err
	}
	defer control.Close()
	// Services pass contexts that can be cancelled, and those cost more to check.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	w := &worker{
		ctx: ctx, rank: rank, leads: rank%2 == 0,
		control: control, orders: bufio.NewScanner(control), outcome: make(chan error, 1),
	}

	line, err := w.ask("hello " + args[1])
	if err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(line), &w.Job); err != nil {
		return fmt.Errorf("job %q: %w", line, err)
	}
	loop := loops[w.Work]
	if loop == nil {
		return fmt.Errorf("unknown work %q", w.Work)
	}
	tally, err := loop(w)
	if err != nil {
		return err
	}
	if _, err := w.ask("result " + tally.String()); err != nil {
		return err
	}
	for i := range w.cleanUp {
		err = errors.Join(err, w.cleanUp[len(w.cleanUp)-1-i]())
	}
	return err
}

func (w *worker) ask(line string) (string, error) {
	if _, err := fmt.Fprintln(w.control, line); err != nil {
		return "", err
	}
	if !w.orders.Scan() {
		return "", errors.New("the driver is gone")
	}
	return w.orders.Text(), nil
}

// meet waits for every process of the run, and returns their notes by rank.
func (w *worker) meet(note string) ([]string, error) {
	notes, err := w.ask("meet " + note)
	return strings.Split(notes, "\t"), err
}

// ready ends the untimed part, and returns when the timed part is to begin.
func (w *worker) ready() error {
	runtime.GC() // set-up's garbage is not the loop's
	if _, err := w.ask("ready"); err != nil || w.Profile == "" {
		return err
	}
	file, err := os.Create(fmt.Sprintf("%s-rank%d.prof", w.Profile, w.rank))
	if err != nil {
		return err
	}
	w.cleanUp = append(w.cleanUp, func() error {
		pprof.StopCPUProfile()
		return file.Close()
	})
	return pprof.StartCPUProfile(file)
}

// together runs f(0) to f(n-1) at once. It does not wait for the others after
// one has failed, since they may be waiting for that one.
func together(n int, f func(i int) error) error {
	results := make(chan error, n)
	for i := range n {
		go func() { results <- f(i) }()
	}
	for range n {
		if err := <-results; err != nil {
			return err
		}
	}
	return nil
}

// repeat has n goroutines take steps for span, and one each at least. It reads
// the clock twice.
func repeat(n int, span time.Duration, step func(i int) error) (steps uint64, elapsed time.Duration, err error) {
	var over atomic.Bool
	var total atomic.Uint64
	start := time.Now()
	defer time.AfterFunc(span, func() { over.Store(true) }).Stop()
	err = together(n, func(i int) error {
		var taken uint64
		for ; taken == 0 || !over.Load(); taken++ {
			if err := step(i); err != nil {
				return err
			}
		}
		total.Add(taken)
		return nil
	})
	return total.Load(), time.Since(start), err
}

func carried(messages uint64, elapsed time.Duration) job.Tally {
	return job.Tally{job.Messages: float64(messages), job.Elapsed: float64(elapsed)}
}

// infallible makes a clean-up step of f.
func infallible(f func()) func() error {
	return func() error { f(); return nil }
}
