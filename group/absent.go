package group

import (
	"fmt"
	"strconv"
	"strings"
)

// AbsentError says that a start-up ended while ranks were still awaited.
type AbsentError struct {
	// Ranks are those that never came, in order. If all came, they are those that
	// left again, and Left is true.
	Ranks []int
	Left  bool
	// Err is context.DeadlineExceeded or context.Canceled, perhaps wrapped.
	Err error
}

// Error names the ranks, runs of them as ranges, up to a line's worth.
func (e *AbsentError) Error() string {
	const maxRuns = 32
	var runs []string
	rest := e.Ranks
	for len(rest) > 0 && len(runs) < maxRuns {
		n := 1
		for n < len(rest) && rest[n] == rest[0]+n {
			n++
		}
		if n > 2 {
			runs = append(runs, fmt.Sprintf("%d-%d", rest[0], rest[n-1]))
		} else {
			runs, n = append(runs, strconv.Itoa(rest[0])), 1
		}
		rest = rest[n:]
	}
	who, what := "ranks "+strings.Join(runs, ", "), "never arrived"
	if len(e.Ranks) == 1 {
		who = "rank " + runs[0]
	} else if len(rest) > 0 {
		who += fmt.Sprintf(" and %d more", len(rest))
	}
	if e.Left {
		what = "arrived, but left again"
	}
	return fmt.Sprintf("%s %s: %v", who, what, e.Err)
}

// Unwrap returns Err.
func (e *AbsentError) Unwrap() error { return e.Err }
