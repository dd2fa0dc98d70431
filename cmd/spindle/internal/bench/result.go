package bench

import (
	"math"
	"time"
)

// Result is one measurement. Of the pointers, only its test's is set.
type Result struct {
	Test   Test   `json:"test"`
	Plugin string `json:"plugin"`
	Size   int    `json:"size"`
	// Messages is how many the dialler sent in the timed pass.
	Messages uint64 `json:"messages"`
	*HalfTrip
	MessagesPerSecond *float64 `json:"msgs_per_s,omitempty"`
	BytesPerSecond    *float64 `json:"bytes_per_s,omitempty"`
}

// HalfTrip holds statistics of half the round trip, in nanoseconds.
type HalfTrip struct {
	Mean float64 `json:"mean_ns"`
	P50  float64 `json:"p50_ns"`
	P99  float64 `json:"p99_ns"`
	P999 float64 `json:"p999_ns"`
}

func halfTrip(trips *histogram) *HalfTrip {
	return &HalfTrip{
		Mean: tidy(trips.mean() / 2),
		P50:  tidy(trips.quantile(0.5) / 2),
		P99:  tidy(trips.quantile(0.99) / 2),
		P999: tidy(trips.quantile(0.999) / 2),
	}
}

func (r *Result) setThroughput(elapsed time.Duration) {
	rate := float64(r.Messages) / elapsed.Seconds()
	if r.Test == Rate {
		r.MessagesPerSecond = new(tidy(rate))
	} else {
		r.BytesPerSecond = new(tidy(rate * float64(r.Size)))
	}
}

// tidy drops digits that are only noise.
func tidy(x float64) float64 {
	if x < 10 {
		return math.Round(x*1000) / 1000
	}
	return math.Round(x)
}
