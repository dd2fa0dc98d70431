package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	latency = Metric{Key: "x", Title: "latency", Unit: Nanoseconds}
	rate    = Metric{Key: "x", Title: "rate", Unit: PerSecond}
)

type runs map[State][]float64

func entrant(role Role, name string, values runs) *Entrant {
	e := &Entrant{Role: role}
	e.System, e.Variant, _ = strings.Cut(name, " ")
	for state, values := range values {
		for _, v := range values {
			e.Samples = append(e.Samples, Sample{State: state, Values: map[string]float64{"x": v}})
		}
	}
	return e
}

func judged(g Goal, entrants ...*Entrant) *Row {
	r := &Row{Case: "case", Size: 8, Metrics: []Metric{g.Metric}, Entrants: entrants}
	r.Judge([]Goal{g})
	return r
}

func TestTheMedianIsTheMiddleOrTheMeanOfTwo(t *testing.T) {
	assert.Equal(t, Summary{Runs: 1, Median: 7, Min: 7, Max: 7}, Summarize([]float64{7}))
	assert.Equal(t, Summary{Runs: 3, Median: 2, Min: 1, Max: 100}, Summarize([]float64{100, 1, 2}))
	assert.Equal(t, Summary{Runs: 4, Median: 3, Min: 1, Max: 100}, Summarize([]float64{4, 100, 1, 2}))
}

func TestARunHasAStateOnlyIfBothProbesAgree(t *testing.T) {
	assert.Equal(t, Near, Classify(55, 129, 130))
	assert.Equal(t, Far, Classify(130, 220, 130))
	assert.Equal(t, Mixed, Classify(55, 220, 130))
	assert.Equal(t, Mixed, Classify(220, 55, 130))
}

func TestEachStateIsJudgedAgainstItsOwnBestPeer(t *testing.T) {
	r := judged(Goal{Metric: latency, Rule: AtMost, Bound: 0.8},
		entrant(Subject, "spindle", runs{Near: {70, 80, 900}, Far: {360}, Mixed: {1}}),
		entrant(Peer, "a", runs{Near: {100}, Far: {500}, Mixed: {1}}),
		entrant(Peer, "b", runs{Near: {200}, Far: {400}}),
		entrant(Reference, "floor", runs{Near: {50}, Far: {200}}))
	require.Len(t, r.Verdicts, 2)
	near, far := r.Verdicts[0], r.Verdicts[1]
	assert.Equal(t, []string{"near", "a", "met"}, []string{string(near.State), near.Rival, string(near.Outcome)})
	assert.Equal(t, []string{"far", "b", "missed"}, []string{string(far.State), far.Rival, string(far.Outcome)})
	assert.InDelta(t, 0.8, near.Measured, 1e-9)
	assert.InDelta(t, 0.9, far.Measured, 1e-9)
	require.Len(t, r.Results, 8)
	assert.InDelta(t, 0.5, r.Results[3].Ratio, 1e-9)
}

func TestTheBestRateIsTheHighest(t *testing.T) {
	r := judged(Goal{Metric: rate, Of: "recv", Rule: AtLeast, Bound: 1.5},
		entrant(Subject, "spindle recv", runs{Near: {28}}),
		entrant(Subject, "spindle handler", runs{Near: {90}}),
		entrant(Peer, "a blocking", runs{Near: {10}}),
		entrant(Peer, "a window", runs{Near: {20}}))
	require.Len(t, r.Verdicts, 1)
	assert.Equal(t, "a window", r.Verdicts[0].Rival)
	assert.Equal(t, Missed, r.Verdicts[0].Outcome)
}

func TestAGoalMayCompareTheSubjectWithItself(t *testing.T) {
	r := judged(Goal{Metric: latency, Of: "deep", Against: "shallow", Rule: AtMost, Bound: 2},
		entrant(Subject, "spindle shallow", runs{Far: {100}}),
		entrant(Subject, "spindle deep", runs{Far: {250}}),
		entrant(Peer, "a shallow", runs{Far: {9000}}))
	require.Len(t, r.Verdicts, 1)
	assert.InDelta(t, 2.5, r.Verdicts[0].Measured, 1e-9)
}

func TestEachRuleHasItsOwnSideOfTheBound(t *testing.T) {
	for _, c := range []struct {
		rule                Rule
		bound, ours, theirs float64
		want                Outcome
	}{
		{AtMost, 1, 10, 10, Met}, {AtMost, 1, 11, 10, Missed},
		{AtLeast, 2, 20, 10, Met}, {AtLeast, 2, 19, 10, Missed},
		{TimesLower, 20, 1, 20, Met}, {TimesLower, 20, 1, 19, Missed},
		{Excess, 0.1, 0.05, -0.01, Met}, {Excess, 0.1, 0.2, 0.05, Missed},
		{AtMost, 1, 1, 0, Unjudged},
	} {
		_, got := Goal{Rule: c.rule, Bound: c.bound}.compare(c.ours, c.theirs)
		assert.Equal(t, c.want, got, "%+v", c)
	}
}

func TestRunsInDifferentStatesAreNotCompared(t *testing.T) {
	r := judged(Goal{Metric: latency, Rule: AtMost, Bound: 1},
		entrant(Subject, "spindle", runs{Near: {70}}), entrant(Peer, "a", runs{Far: {400}}))
	require.Len(t, r.Verdicts, 1)
	assert.Equal(t, Unjudged, r.Verdicts[0].Outcome)
}

func TestAVerdictAdmitsWhichPeersItLacks(t *testing.T) {
	broken := entrant(Peer, "c", runs{Near: {1}})
	broken.Error = "wrong payload"
	r := judged(Goal{Metric: latency, Rule: AtMost, Bound: 1},
		entrant(Subject, "spindle", runs{Near: {70}}), entrant(Peer, "a", runs{Near: {100}}),
		entrant(Peer, "b", runs{Far: {300}}), broken)
	require.Len(t, r.Verdicts, 1)
	assert.Equal(t, []string{"b", "c"}, r.Verdicts[0].Absent)

	var out strings.Builder
	p := Printer{Out: &out, Markdown: true}
	p.Row(r)
	p.Targets(&Report{Rows: []*Row{r}})
	assert.Contains(t, out.String(), "FAILED c: wrong payload")
	assert.Contains(t, out.String(), "| case | 8B | latency | near | 70.0 ns (spindle) | 100 ns (a) | 0.700× | ≤ 1× | met? |")
}

func TestATableShowsAPeerAtItsBest(t *testing.T) {
	r := judged(Goal{Metric: rate}, entrant(Peer, "a slow", runs{Near: {1e6}}), entrant(Peer, "a fast", runs{Near: {2e6}}))
	var best, all strings.Builder
	Printer{Out: &best}.Row(r)
	Printer{Out: &all, AllVariants: true}.Row(r)
	assert.Contains(t, best.String(), "a fast")
	assert.NotContains(t, best.String(), "a slow")
	assert.Contains(t, all.String(), "a slow")
}

func TestFiguresHaveThreeDigitsAndAUnit(t *testing.T) {
	assert.Equal(t, "71.2 ns", latency.format(71.23))
	assert.Equal(t, "1.00 µs", latency.format(999.7))
	assert.Equal(t, "15.8 M/s", rate.format(15.8e6))
	assert.Equal(t, "21.0 GB/s", Metric{Unit: BytesPerSecond}.format(21e9))
	assert.Equal(t, "-1.50%", Metric{Unit: Share}.format(-0.015))
}
