package worker

import (
	"slices"
	"time"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// timeOffset is where a paced message carries a time, after the first stamp.
// Such a message has 24 bytes at least.
const timeOffset = 8

// percentiles sorts delays, of which there is at least one, and takes the
// nearest ranks, as the C programs do.
func percentiles(delays []time.Duration) job.Tally {
	slices.Sort(delays)
	at := func(percent int) float64 { return float64(delays[(len(delays)*percent+99)/100-1]) }
	return job.Tally{job.P50: at(50), job.P99: at(99)}
}

// putTime and since use the wall clock, the only one in Go that two processes share.
func putTime(p *payload, t time.Time) { le.PutUint64(p.data[timeOffset:], uint64(t.UnixNano())) }

func since(data []byte) time.Duration {
	return time.Duration(time.Now().UnixNano() - int64(le.Uint64(data[timeOffset:])))
}
