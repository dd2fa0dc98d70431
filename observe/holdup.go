package observe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spindle-go/spindle/internal/snapwire"
	"github.com/spindle-go/spindle/snapshot"
)

// holdups finds who waits for each process that is there but has not answered.
func (r *roster) holdups() (found []Holdup) {
	var waiters [][]int
	for i, p := range r.all {
		if p.State != snapshot.Missing || p.Reason != snapwire.ErrStopped.Error() && p.Reason != snapwire.ErrSilent.Error() {
			continue
		}
		if waiters == nil {
			waiters = r.waiters()
		}
		reached, seen := []int{i}, map[int]bool{i: true}
		for n := 0; n < len(reached); n++ {
			for _, k := range waiters[reached[n]] {
				if !seen[k] {
					seen[k], reached = true, append(reached, k)
				}
			}
		}
		held := reached[1:]
		if len(held) == 0 {
			continue
		}
		slices.Sort(held)
		verb := plural(len(held), "waits", "wait")
		if len(held) > len(waiters[i]) {
			verb += ", directly or not,"
		}
		text := fmt.Sprintf("%s %s for %s, which %s", r.list(held, "and"), verb, r.who(i), strings.TrimPrefix(p.Reason, "it "))
		if p.PID != 0 {
			text += fmt.Sprintf(" (pid %d)", p.PID)
		}
		found = append(found, Holdup{Process: i, Waiters: held, Text: text})
	}
	return found
}

// waiters lists who waits for each process, in a call that no running process could end.
func (r *roster) waiters() [][]int {
	waiters := make([][]int, len(r.all))
	for i, p := range r.all {
		for _, c := range p.Calls {
			var targets []int
			for _, w := range c.Waits {
				targets = append(targets, r.targets(i, w)...)
			}
			couldEnd := func(k int) bool { return k == stranger || k != i && r.all[k].State == snapshot.Running }
			if c.Background || slices.ContainsFunc(targets, couldEnd) {
				continue
			}
			for _, k := range targets {
				if last := len(waiters[k]) - 1; last < 0 || waiters[k][last] != i {
					waiters[k] = append(waiters[k], i)
				}
			}
		}
	}
	return waiters
}
