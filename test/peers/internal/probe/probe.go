// Package probe times a bare cache-line ping-pong between two pinned threads.
//
// No transport can beat it, and on a virtual machine it shows whether the two
// CPUs share a cache at the moment.
package probe

import (
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/spindle-go/spindle/test/peers/internal/host"
)

const (
	// batch is the number of round trips between two readings of the clock.
	batch = 200
	// minBatches keeps a median meaningful when a thread was descheduled.
	minBatches = 9
	// patience bounds the wait for a thread that does not get its CPU.
	patience = 5 * time.Second
	stop     = math.MaxUint64
)

// line is padded to a size that the allocator aligns, so nothing shares it.
type line struct {
	ping, pong atomic.Uint64
	_          [240]byte
}

// Run bounces for about d, and returns the half round trip of each batch in
// nanoseconds. It needs GOMAXPROCS of two or more.
func Run(cpus [2]int, d time.Duration) ([]float64, error) {
	shared := new(line)
	ping, pong := &shared.ping, &shared.pong
	answered := make(chan error, 1)
	go func() {
		answered <- host.OnCPUs(cpus[1:], func() error {
			answer(ping, pong)
			return nil
		})
	}()
	var batches []float64
	err := host.OnCPUs(cpus[:1], func() (err error) {
		batches, err = ask(ping, pong, d)
		return err
	})
	ping.Store(stop)
	return batches, errors.Join(err, <-answered)
}

func answer(ping, pong *atomic.Uint64) {
	for seen := uint64(0); seen != stop; {
		if seq := ping.Load(); seq != seen {
			pong.Store(seq)
			seen = seq
		}
	}
}

func ask(ping, pong *atomic.Uint64, d time.Duration) ([]float64, error) {
	deadline := time.Now().Add(d + patience)
	var seq uint64
	bounce := func() bool {
		for range batch {
			seq++
			ping.Store(seq)
			for spins := 1; pong.Load() != seq; spins++ {
				if spins%(1<<16) == 0 && time.Now().After(deadline) {
					return false
				}
			}
		}
		return true
	}

	var batches []float64
	alive := bounce() // waits for the other thread to reach its CPU
	start := time.Now()
	for elapsed := time.Duration(0); alive && (elapsed < d || len(batches) < minBatches); {
		alive = bounce()
		now := time.Since(start)
		batches = append(batches, float64(now-elapsed)/(2*batch))
		elapsed = now
	}
	if !alive {
		return nil, errors.New("cache-line probe: the second thread does not get its CPU")
	}
	return batches, nil
}
