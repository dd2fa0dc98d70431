package report

import "slices"

// Summary describes a set of values.
type Summary struct {
	Runs   int     `json:"runs"`
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

// Summarize describes values, of which there is at least one.
func Summarize(values []float64) Summary {
	sorted := slices.Sorted(slices.Values(values))
	n := len(sorted)
	return Summary{Runs: n, Median: (sorted[(n-1)/2] + sorted[n/2]) / 2, Min: sorted[0], Max: sorted[n-1]}
}

// Result is what one entrant achieved in one state.
type Result struct {
	Metric  string `json:"metric"`
	State   State  `json:"state"`
	System  string `json:"system"`
	Variant string `json:"variant,omitempty"`
	Summary
	// Ratio is Median over the best peer's, if there is one.
	Ratio float64 `json:"ratio_to_best_peer,omitempty"`

	entrant *Entrant
}

var countedStates = []State{Near, Far, Any}

// results summarizes every entrant that has samples in the state.
func (r *Row) results(m Metric, state State) []Result {
	var all []Result
	for _, e := range r.Entrants {
		var values []float64
		for _, s := range e.Samples {
			if s.State == state && e.Error == "" {
				values = append(values, s.Values[m.Key])
			}
		}
		if len(values) > 0 {
			all = append(all, Result{
				Metric: m.Key, State: state, System: e.System, Variant: e.Variant, Summary: Summarize(values), entrant: e,
			})
		}
	}
	if peer := best(m, all, isPeer); peer != nil && peer.Median > 0 {
		for i := range all {
			all[i].Ratio = all[i].Median / peer.Median
		}
	}
	return all
}

func isPeer(e *Entrant) bool { return e.Role == Peer }

// best returns the wanted result with the best median, or nil.
func best(m Metric, results []Result, wanted func(*Entrant) bool) *Result {
	var found *Result
	for i, r := range results {
		if wanted(r.entrant) && (found == nil || m.better(r.Median, found.Median)) {
			found = &results[i]
		}
	}
	return found
}
