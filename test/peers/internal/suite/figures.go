package suite

import (
	"github.com/spindle-go/spindle/test/peers/internal/job"
	"github.com/spindle-go/spindle/test/peers/internal/report"
)

// figure is a metric, and how it follows from what the processes of a run reported.
type figure struct {
	report.Metric
	from func(job.Job, []job.Tally) float64
}

func newFigure(key, title string, unit report.Unit, from func(job.Job, []job.Tally) float64) figure {
	return figure{report.Metric{Key: key, Title: title, Unit: unit}, from}
}

var (
	halfRoundTrip = newFigure("half_round_trip_ns", "half round trip", report.Nanoseconds, timePer(1))
	roundTrip     = newFigure("round_trip_ns", "round trip", report.Nanoseconds, timePer(2))
	perMatch      = newFigure("match_ns", "per match", report.Nanoseconds, timePer(1))
	perOperation  = newFigure("operation_ns", "per operation", report.Nanoseconds, timePer(1))
	messageRate   = newFigure("msgs_per_s", "messages", report.PerSecond, rateOf(1))
	roundTripRate = newFigure("round_trips_per_s", "round trips", report.PerSecond, rateOf(2))
	bandwidth     = newFigure("bytes_per_s", "bandwidth", report.BytesPerSecond, bytesPerSecond)
	p50           = newFigure("p50_ns", "p50", report.Nanoseconds, worst(job.P50))
	p99           = newFigure("p99_ns", "p99", report.Nanoseconds, worst(job.P99))
	cpu           = newFigure("cpu_cores", "CPU of both", report.Share, cores)
	workLost      = newFigure("background_loss", "background loss", report.Share, backgroundLoss)
)

func timePer(messages float64) func(job.Job, []job.Tally) float64 {
	return func(_ job.Job, tallies []job.Tally) float64 {
		return messages / perNanosecond(tallies, job.Messages)
	}
}

func rateOf(messages float64) func(job.Job, []job.Tally) float64 {
	return func(_ job.Job, tallies []job.Tally) float64 {
		return 1e9 * perNanosecond(tallies, job.Messages) / messages
	}
}

func bytesPerSecond(j job.Job, tallies []job.Tally) float64 {
	return 1e9 * perNanosecond(tallies, job.Messages) * float64(j.Size)
}

func cores(_ job.Job, tallies []job.Tally) float64 { return perNanosecond(tallies, job.CPU) }

// perNanosecond adds up the rates of the processes that kept time.
func perNanosecond(tallies []job.Tally, key job.Key) (sum float64) {
	for _, t := range tallies {
		if t[job.Elapsed] > 0 {
			sum += t[key] / t[job.Elapsed]
		}
	}
	return sum
}

func worst(key job.Key) func(job.Job, []job.Tally) float64 {
	return func(_ job.Job, tallies []job.Tally) (highest float64) {
		for _, t := range tallies {
			highest = max(highest, t[key])
		}
		return highest
	}
}

// backgroundLoss is negative when noise outweighs the traffic.
func backgroundLoss(_ job.Job, tallies []job.Tally) float64 {
	var quiet, loaded float64
	for _, t := range tallies {
		quiet += t[job.WorkQuiet]
		loaded += t[job.WorkLoaded]
	}
	return 1 - loaded/quiet
}
