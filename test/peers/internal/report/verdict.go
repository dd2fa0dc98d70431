package report

import (
	"slices"
	"strings"
)

// Rule says how a goal compares our median with theirs.
type Rule string

// The rules.
const (
	// AtMost bounds ours over theirs from above, and AtLeast from below.
	AtMost  Rule = "at most"
	AtLeast Rule = "at least"
	// TimesLower bounds theirs over ours from below.
	TimesLower Rule = "times lower"
	// Excess bounds ours less theirs from above, as a share; Adds does so for a time.
	Excess Rule = "excess"
	Adds   Rule = "adds"
)

// Goal is a target for the subject.
type Goal struct {
	Metric Metric
	// Of is the subject's variant; if empty, its best.
	Of string
	// Against is another variant of the subject; if empty, the best peer.
	Against string
	Rule    Rule
	Bound   float64
}

// Outcome is what became of a goal.
type Outcome string

// The outcomes.
const (
	Met    Outcome = "met"
	Missed Outcome = "missed"
	// Unjudged means that the two sides have no runs in a common state.
	Unjudged Outcome = "unjudged"
)

// Verdict is one goal in one state.
type Verdict struct {
	Metric  string  `json:"metric"`
	State   State   `json:"state,omitempty"`
	Rule    Rule    `json:"rule"`
	Bound   float64 `json:"bound"`
	Outcome Outcome `json:"outcome"`
	// Measured is what Rule holds against Bound.
	Measured float64 `json:"measured"`
	Subject  string  `json:"subject,omitempty"`
	Ours     float64 `json:"ours"`
	Rival    string  `json:"rival,omitempty"`
	Theirs   float64 `json:"theirs"`
	// Absent names rivals with no run in this state, any of which might have been the best.
	Absent []string `json:"absent,omitempty"`
}

// Us is the system that is the subject.
const Us = "spindle"

// AgainstItself reports whether the rival is another variant of the subject.
func (v Verdict) AgainstItself() bool { return strings.HasPrefix(v.Rival, Us) }

func (v Verdict) partial() bool { return v.Outcome == Met && len(v.Absent) > 0 }

// Judge makes the row's results, and its verdicts on goals.
func (r *Row) Judge(goals []Goal) {
	r.Results, r.Verdicts = nil, nil
	for _, m := range r.Metrics {
		for _, state := range countedStates {
			r.Results = append(r.Results, r.results(m, state)...)
		}
	}
	for _, g := range goals {
		if slices.ContainsFunc(r.Entrants, g.isSubject) && slices.ContainsFunc(r.Entrants, g.isRival) {
			r.Verdicts = append(r.Verdicts, r.verdicts(g)...)
		}
	}
}

func (r *Row) verdicts(g Goal) []Verdict {
	blank := Verdict{Metric: g.Metric.Key, Rule: g.Rule, Bound: g.Bound, Outcome: Unjudged, Subject: g.Of}
	var all []Verdict
	for _, state := range countedStates {
		results := r.results(g.Metric, state)
		ours, theirs := best(g.Metric, results, g.isSubject), best(g.Metric, results, g.isRival)
		if ours == nil || theirs == nil {
			continue
		}
		v := blank
		v.State = state
		v.Subject, v.Ours = ours.entrant.Name(), ours.Median
		v.Rival, v.Theirs = theirs.entrant.Name(), theirs.Median
		v.Measured, v.Outcome = g.compare(v.Ours, v.Theirs)
		for _, e := range r.Entrants {
			if g.isRival(e) && !slices.ContainsFunc(results, func(r Result) bool { return r.entrant == e }) {
				v.Absent = append(v.Absent, e.Name())
			}
		}
		all = append(all, v)
	}
	if all == nil {
		return []Verdict{blank}
	}
	return all
}

func (g Goal) isSubject(e *Entrant) bool {
	return e.Role == Subject && (g.Of == "" || e.Variant == g.Of)
}

func (g Goal) isRival(e *Entrant) bool {
	if g.Against == "" {
		return isPeer(e)
	}
	return e.Role == Subject && e.Variant == g.Against
}

func (g Goal) compare(ours, theirs float64) (measured float64, o Outcome) {
	var met bool
	switch {
	case g.Rule == Excess || g.Rule == Adds:
		measured = ours - theirs
		met = measured < g.Bound
	case ours <= 0 || theirs <= 0:
		return 0, Unjudged
	case g.Rule == TimesLower:
		measured = theirs / ours
		met = measured >= g.Bound
	case g.Rule == AtLeast:
		measured = ours / theirs
		met = measured >= g.Bound
	default:
		measured = ours / theirs
		met = measured <= g.Bound
	}
	if met {
		return measured, Met
	}
	return measured, Missed
}
