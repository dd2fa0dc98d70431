package suite

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/spindle-go/spindle/test/peers/internal/job"
	"github.com/spindle-go/spindle/test/peers/internal/report"
	"github.com/spindle-go/spindle/test/peers/internal/systems"
)

// scripted races an entrant per letter, and returns the order of their runs.
// probe is given the number of the call; the entrant "!" fails.
func scripted(t *testing.T, names string, rounds int, probe func(call int) float64) (order string, entrants []entrant) {
	for name := range strings.SplitSeq(names, "") {
		run := func(context.Context) ([]job.Tally, error) {
			if order += name; name == "!" {
				return nil, errors.New("broken")
			}
			return []job.Tally{{job.Messages: 1, job.Elapsed: 1}}, nil
		}
		entrants = append(entrants, entrant{
			Entrant: &report.Entrant{System: name},
			prepare: func(context.Context, job.Job) (systems.Trial, error) {
				return systems.Trial{Run: run, Close: func() error { return nil }}, nil
			},
		})
	}
	calls := 0
	r := &Runner{BoundaryNS: 130, Rounds: rounds, Timeout: time.Minute, Probe: func() (float64, error) {
		calls++
		return probe(calls), nil
	}}
	r.race(t.Context(), Case{figures: []figure{halfRoundTrip}}, entrants)
	return order, entrants
}

func alwaysNear(int) float64 { return 55 }

func TestEntrantsTakeTurnsAndNobodyIsAlwaysFirst(t *testing.T) {
	order, _ := scripted(t, "abc", 3, alwaysNear)
	assert.Equal(t, "abc"+"bca"+"cab", order)
}

func TestAMixedRunIsRepeated(t *testing.T) {
	order, entrants := scripted(t, "ab", 1, func(call int) float64 { return min(float64(call)*110, 220) })
	assert.Equal(t, "aab", order)
	assert.Equal(t, report.Mixed, entrants[0].Samples[0].State)
	assert.Equal(t, report.Far, entrants[0].Samples[1].State)
}

func TestRepeatsAreBoundedWhenEveryRunIsMixed(t *testing.T) {
	order, _ := scripted(t, "abc", 3, func(call int) float64 { return float64(55 + call%2*165) })
	assert.Len(t, order, 9+maxRepeats+9/3)
}

func TestAnEntrantThatFailsIsWithdrawnAndTheOthersGoOn(t *testing.T) {
	order, entrants := scripted(t, "!a", 3, alwaysNear)
	assert.Equal(t, "!aaa", order)
	assert.Equal(t, "broken", entrants[0].Error)
}
