package observe

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spindle-go/spindle/snapshot"
)

// A call is stuck if all who could end it are stuck or gone, and a process if all its calls
// are. Snapshots are not taken at one moment, so there are two rounds. A wait that is in
// both has lasted through the time between them. If all that was sent before the first had
// arrived by the second, then all those processes were blocked together, with nothing on its way.

// analysis is the search in one job. Its slices are by process.
type analysis struct {
	*roster
	before []*snapshot.Process // nil if it was not there
	// unsettled are the peers from which something is on its way, or to which.
	unsettled []map[int]bool
	// waits are those whom any of the process's calls waits for.
	waits [][]int
	stuck []bool
	// doubted caches doubts, since every cycle in a process of many nodes reaches them all.
	doubted map[int][]string
	// lying indexes the program's unreceived messages, once a hint needs them.
	lying map[origin][]unreceived
}

// findDeadlocks takes a job's processes in two rounds, and indexes the second.
func findDeadlocks(first, second []snapshot.Process) (found []Deadlock) {
	n := len(second)
	a := &analysis{
		roster: newRoster(second), before: make([]*snapshot.Process, n),
		unsettled: make([]map[int]bool, n), waits: make([][]int, n), stuck: make([]bool, n), doubted: map[int][]string{},
	}
	for i := range first {
		p := &first[i]
		if k, ok := a.byID[p.ID]; ok {
			a.before[k] = p
		} else if p.ID == "" && i < n && second[i].ID == "" {
			a.before[i] = p
		}
	}
	a.findUnsettled()
	for i := range second {
		a.stuck[i] = a.standsStill(i)
	}
	a.release()
	for i := range second {
		if !a.stuck[i] {
			a.waits[i] = nil
		}
	}
	for _, members := range components(a.waits) {
		if first := members[0]; len(members) > 1 || slices.Contains(a.waits[first], first) {
			found = append(found, a.cycle(members))
		}
	}
	found = append(found, a.waitsForTheGone()...)
	slices.SortStableFunc(found, func(a, b Deadlock) int { return cmp.Compare(a.Processes[0], b.Processes[0]) })
	return found
}

// pair is a process and the ID of one of its connections.
type pair struct {
	process int
	conn    string
}

// byPair adds up the two ends of a connection to itself.
func byPair(into map[pair]snapshot.Connection, i int, p *snapshot.Process) {
	for _, c := range p.Connections {
		other := into[pair{i, c.ID}]
		c.MessagesSent, c.MessagesReceived = c.MessagesSent+other.MessagesSent, c.MessagesReceived+other.MessagesReceived
		c.QueuedSends, c.QueuedBytes = c.QueuedSends+other.QueuedSends, c.QueuedBytes+other.QueuedBytes
		if c.UnmatchedMessages += other.UnmatchedMessages; c.ID != "" {
			into[pair{i, c.ID}] = c
		}
	}
}

func (a *analysis) findUnsettled() {
	then, now := map[pair]snapshot.Connection{}, map[pair]snapshot.Connection{}
	for i := range a.all {
		a.unsettled[i] = map[int]bool{}
		if byPair(now, i, &a.all[i]); a.before[i] != nil {
			byPair(then, i, a.before[i])
		}
	}
	for i, p := range a.all {
		for _, c := range p.Connections {
			k := a.find(c.Peer)
			if k < 0 || !answered(&a.all[k]) || ended(c) {
				continue
			}
			if c.ID != "" {
				c = now[pair{i, c.ID}]
			}
			old, theirs := then[pair{i, c.ID}], now[pair{k, c.ID}]
			if underWay(old, c, theirs) {
				a.unsettled[i][k], a.unsettled[k][i] = true, true
			}
		}
	}
}

// underWay reports whether one end of a connection, in both rounds, may have something for
// the other that needs no call of that one's program.
func underWay(old, now, theirs snapshot.Connection) bool {
	switch {
	case old.MessagesSent > theirs.MessagesReceived:
		return true
	case old.State == "healing" || now.State == "healing": // it comes back, or fails its waits
		return true
	case now.QueuedSends == 0:
		return false
	case old.State == "suspended" || now.State == "suspended":
		return true
	}
	// A send that cannot leave has the peer's queue to show for it: its own announcement,
	// or the messages that have used up the budget.
	return now.QueuedBytes != old.QueuedBytes || theirs.UnmatchedMessages == 0
}

// gone reports whether process k was gone in both rounds, as far as a wait of process i goes.
// One that has closed the job's World has left it, though its node lives on.
func (a *analysis) gone(k int, w snapshot.Wait) bool {
	left := func(p *snapshot.Process) bool {
		if p == nil || !answered(p) {
			return p != nil && p.Gone
		}
		_, open := groupOf(p, w.Group)
		return w.Group != "" && w.Group == p.World && !open
	}
	return left(&a.all[k]) && left(a.before[k])
}

// awaited returns who could end a call of process i, apart from those that have gone, and
// whether it stands still: only one of them could, and none has begun to.
func (a *analysis) awaited(i int, c snapshot.Call) (live, gone []int, still bool) {
	if c.WaitsCut || a.before[i] == nil || !slices.ContainsFunc(a.before[i].Calls, func(old snapshot.Call) bool { return old.ID == c.ID }) {
		return nil, nil, false
	}
	for _, w := range c.Waits {
		if w.Moving || w.Op != "send" && w.Op != "recv" && w.Op != "probe" {
			return nil, nil, false
		}
		targets := a.targets(i, w)
		for _, k := range targets {
			switch {
			case k == stranger || a.unsettled[i][k]:
				return nil, nil, false
			case k == i && len(targets) > 1: // it could send to itself, if it were not blocked
			case a.gone(k, w):
				gone = append(gone, k)
			default:
				live = append(live, k)
			}
		}
	}
	return live, gone, true
}

// waiting reports whether the program waits there for a message or a receive.
func waiting(c snapshot.Call) bool { return len(c.Waits) != 0 && !c.Background }

// inService reports whether a space is that of a stream or its like. A reader at each end is
// how those idle, in a program that has other things to do.
func inService(at snapshot.Place) bool {
	return at.Group == "" && strings.HasPrefix(at.Space, "spindle/")
}

// standsStill reports whether process i has such calls and all stand still, and notes for whom.
func (a *analysis) standsStill(i int) bool {
	p := &a.all[i]
	if !answered(p) || p.CallsCut != 0 || !slices.ContainsFunc(p.Calls, waiting) {
		return false
	}
	for _, c := range p.Calls {
		if !waiting(c) {
			continue
		}
		live, _, still := a.awaited(i, c)
		if !still || (p.Free != 0 || p.GoroutinesCut != 0) && inService(c.Waits[0].Place) {
			return false
		}
		slices.Sort(live)
		a.waits[i] = append(a.waits[i], slices.Compact(live)...)
	}
	slices.Sort(a.waits[i])
	a.waits[i] = slices.Compact(a.waits[i])
	return true
}

// release unmarks every process that waits for one that is not stuck.
func (a *analysis) release() {
	waiters := make([][]int, len(a.all))
	var free []int
	for i, stuck := range a.stuck {
		if !stuck {
			free = append(free, i)
			continue
		}
		for _, k := range a.waits[i] {
			waiters[k] = append(waiters[k], i)
		}
	}
	for ; len(free) != 0; free = free[1:] {
		for _, i := range waiters[free[0]] {
			if a.stuck[i] {
				a.stuck[i], free = false, append(free, i)
			}
		}
	}
}

// siblings are the other nodes of i's process in which its goroutines are stuck.
func (a *analysis) siblings(i int) (found []int) {
	p := &a.all[i]
	for k := 0; k < len(a.all) && p.Elsewhere != 0; k++ {
		if k != i && a.stuck[k] && a.all[k].PID == p.PID && a.all[k].Host == p.Host {
			found = append(found, k)
		}
	}
	return found
}

// cycle is certain unless one of its members, of those whom they wait for, or of their
// siblings could break out.
func (a *analysis) cycle(members []int) Deadlock {
	d := Deadlock{Processes: members, Text: a.cycleText(members)}
	reached, seen := slices.Clone(members), map[int]bool{}
	for _, i := range members {
		seen[i] = true
	}
	var hints, doubts []string
	sibling := map[int]bool{}
	for n := 0; n < len(reached); n++ {
		i := reached[n]
		var siblings []int
		if !sibling[i] { // else it has the same ones
			siblings = a.siblings(i)
		}
		for _, k := range siblings {
			sibling[k] = true
		}
		for _, k := range slices.Concat(a.waits[i], siblings) {
			if !seen[k] {
				seen[k], reached = true, append(reached, k)
			}
		}
		if doubts = append(doubts, a.doubts(i)...); n < len(members) {
			hints = append(hints, a.hints(i, a.all[i].Calls)...)
		}
	}
	d.Certain, d.Hints = len(doubts) == 0, append(few(hints), few(doubts)...)
	return d
}

// waitsForTheGone finds the calls that no peer is left to end, whatever else their
// processes do. Those that wait for the same ones make one deadlock.
func (a *analysis) waitsForTheGone() (found []Deadlock) {
	type loss struct {
		gone, waiters []int
		hints, doubts []string
	}
	var losses []*loss
	for i, p := range a.all {
		for _, c := range p.Calls {
			if !waiting(c) {
				continue
			}
			live, gone, still := a.awaited(i, c)
			if !still || len(live) != 0 || len(gone) == 0 {
				continue
			}
			slices.Sort(gone)
			gone = slices.Compact(gone)
			n := slices.IndexFunc(losses, func(l *loss) bool { return slices.Equal(l.gone, gone) })
			if n < 0 {
				n, losses = len(losses), append(losses, &loss{gone: gone})
			}
			l := losses[n]
			l.waiters, l.hints = append(l.waiters, i), append(l.hints, a.hints(i, []snapshot.Call{c})...)
			l.doubts = append(l.doubts, a.lossDoubts(i)...)
		}
	}
	for _, l := range losses {
		waiters := slices.Compact(l.waiters)
		found = append(found, Deadlock{
			Processes: slices.Concat(waiters, l.gone), Certain: len(l.doubts) == 0,
			Text: a.lossText(waiters, l.gone), Hints: append(few(l.hints), few(l.doubts)...),
		})
	}
	return found
}
