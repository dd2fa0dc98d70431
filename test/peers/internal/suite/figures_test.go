package suite

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

func TestFiguresFollowFromTheTallies(t *testing.T) {
	pair := []job.Tally{{job.Messages: 2000, job.Elapsed: 1e6}, {}}
	for _, c := range []struct {
		figure  figure
		tallies []job.Tally
		want    float64
	}{
		{halfRoundTrip, pair, 500},
		{roundTrip, pair, 1000},
		{messageRate, pair, 2e6},
		{bandwidth, pair, 128e6},
		{roundTripRate, []job.Tally{pair[0], {}, {job.Messages: 2000, job.Elapsed: 2e6}, {}}, 1.5e6},
		{p99, []job.Tally{{}, {job.P99: 30}, {job.P99: 20}}, 30},
		{cpu, []job.Tally{{job.CPU: 1, job.Elapsed: 100}, {job.CPU: 4, job.Elapsed: 200}}, 0.03},
		{workLost, []job.Tally{{job.WorkQuiet: 100, job.WorkLoaded: 90}, {job.WorkQuiet: 100, job.WorkLoaded: 70}}, 0.2},
	} {
		assert.InEpsilon(t, c.want, c.figure.from(job.Job{Size: 64}, c.tallies), 1e-9, c.figure.Title)
	}
}
