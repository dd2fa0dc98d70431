// Package report turns samples into medians, ratios and verdicts, and prints them.
//
// It does no measuring. Samples are only ever compared within one state.
package report

import "time"

// State is the machine's state during a run, as the cache-line probes saw it.
type State string

// The states.
const (
	Near State = "near"
	Far  State = "far"
	// Mixed runs began in one state and ended in the other.
	Mixed State = "mixed"
	// Any is the state of every run of a case that does not tell states apart.
	Any State = "any"
)

// Classify names the state of a run from the probes around it, in nanoseconds.
func Classify(before, after, boundary float64) State {
	switch {
	case before < boundary && after < boundary:
		return Near
	case before >= boundary && after >= boundary:
		return Far
	default:
		return Mixed
	}
}

// Role says what an entrant is there for.
type Role string

// The roles.
const (
	Subject Role = "subject"
	// Peer is a system that the subject has to beat.
	Peer Role = "peer"
	// Reference is shown, and never judged against.
	Reference Role = "reference"
)

// Unit is the unit of a metric.
type Unit string

// The units.
const (
	Nanoseconds    Unit = "ns"
	PerSecond      Unit = "1/s"
	BytesPerSecond Unit = "B/s"
	// Share is a fraction: of a core, or of a throughput.
	Share Unit = "share"
)

// Metric is one figure of a run.
type Metric struct {
	Key   string `json:"key"`
	Title string `json:"title"`
	Unit  Unit   `json:"unit"`
}

// better reports whether a is better than b.
func (m Metric) better(a, b float64) bool {
	if m.Unit == PerSecond || m.Unit == BytesPerSecond {
		return a > b
	}
	return a < b
}

// Sample is one timed run.
type Sample struct {
	State State `json:"state"`
	// ProbesNS are the cache-line half round trips before and after it.
	ProbesNS [2]float64 `json:"probes_ns"`
	// Values are by Metric.Key.
	Values map[string]float64 `json:"values"`
}

// Entrant is one variant of one system, in one row.
type Entrant struct {
	System  string `json:"system"`
	Variant string `json:"variant,omitempty"`
	Role    Role   `json:"role"`
	// Samples include the mixed ones, which nothing else counts.
	Samples []Sample `json:"samples"`
	// Error is why it was withdrawn. Its samples are then not counted either.
	Error string `json:"error,omitempty"`
}

// Name is the system and the variant.
func (e *Entrant) Name() string {
	if e.Variant == "" {
		return e.System
	}
	return e.System + " " + e.Variant
}

// Row is one case at one size.
type Row struct {
	Case     string     `json:"case"`
	Title    string     `json:"title"`
	Size     int        `json:"size"`
	Metrics  []Metric   `json:"metrics"`
	Entrants []*Entrant `json:"entrants"`
	// Results and Verdicts are made by Judge.
	Results  []Result  `json:"results"`
	Verdicts []Verdict `json:"verdicts"`
}

// Report is a whole run.
type Report struct {
	Started    time.Time `json:"started"`
	Processor  string    `json:"processor"`
	Cores      int       `json:"cores"`
	Kernel     string    `json:"kernel"`
	Versions   []string  `json:"versions"`
	CPUs       [2]int    `json:"cpus"`
	Rounds     int       `json:"rounds"`
	DurationNS int64     `json:"duration_ns"`
	BoundaryNS float64   `json:"boundary_ns"`
	Missing    []string  `json:"missing"`
	Notes      []string  `json:"notes"`
	Rows       []*Row    `json:"rows"`
}
