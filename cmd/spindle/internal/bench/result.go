package bench

import (
	"math"
	"time"
)

// Result is one measurement. What does not apply to its test is zero.
type Result struct {
	Test   Test   `json:"test"`
	Plugin string `json:"plugin"`
	Size   int    `json:"size"`
	// Messages is how many the dialler sent in the timed pass, or its operations.
	Messages uint64 `json:"messages"`
	*Times
	// Batch is how many operations were timed as one. The percentiles are of such means.
	Batch             int      `json:"batch,omitempty"`
	MessagesPerSecond *float64 `json:"msgs_per_s,omitempty"`
	BytesPerSecond    *float64 `json:"bytes_per_s,omitempty"`
	// Direct says that the operations bypassed the listener's process.
	Direct *bool `json:"direct,omitempty"`
	// Shared says that no loaned message was copied.
	Shared *bool `json:"shared,omitempty"`
	// Payload keeps a loan's figures from passing for a bandwidth.
	Payload string `json:"payload,omitempty"`
}

const untouched = "untouched"

// Times holds statistics of half a round trip, or of a whole Get or FetchAdd,
// in nanoseconds.
type Times struct {
	Mean float64 `json:"mean_ns"`
	P50  float64 `json:"p50_ns"`
	P99  float64 `json:"p99_ns"`
	P999 float64 `json:"p999_ns"`
}

// timesOf describes samples that each span so many steps.
func timesOf(samples *histogram, steps int) *Times {
	n := float64(steps)
	return &Times{
		Mean: tidy(samples.mean() / n),
		P50:  tidy(samples.quantile(0.5) / n),
		P99:  tidy(samples.quantile(0.99) / n),
		P999: tidy(samples.quantile(0.999) / n),
	}
}

func (r *Result) setThroughput(elapsed time.Duration) {
	rate := float64(r.Messages) / elapsed.Seconds()
	if r.Test == Rate || r.Test == Atomic {
		r.MessagesPerSecond = new(tidy(rate))
	} else {
		r.BytesPerSecond = new(tidy(rate * float64(r.Size)))
	}
}

// tidy drops digits that are only noise.
func tidy(x float64) float64 {
	switch {
	case x < 10:
		return math.Round(x*1000) / 1000
	case x < 100:
		return math.Round(x*10) / 10
	}
	return math.Round(x)
}
