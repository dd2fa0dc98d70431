package observe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spindle-go/spindle/snapshot"
)

const (
	maxHints = 6
	// maxNamed is how many processes one sentence names.
	maxNamed = 8
)

// who is what the texts call a process of the job.
func who(p *snapshot.Process) string {
	switch {
	case p.Rank >= 0:
		return fmt.Sprint("rank ", p.Rank)
	case p.Name == "":
		return fmt.Sprint("pid ", p.PID)
	}
	return fmt.Sprintf("%.64q", p.Name)
}

func (r *roster) who(i int) string { return who(&r.all[i]) }

// list joins the names of some processes.
func (r *roster) list(indexes []int, conjunction string) string {
	var names []string
	for _, i := range indexes[:min(len(indexes), maxNamed)] {
		names = append(names, r.who(i))
	}
	return series(names, len(indexes)-len(names), conjunction)
}

// series joins at least one name, and the count of those left out.
func series(names []string, more int, conjunction string) string {
	if more > 0 {
		names = append(names, fmt.Sprint(more, " more"))
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " " + conjunction + " " + names[last]
	}
	return names[0]
}

func (a *analysis) cycleText(members []int) string {
	first := members[0]
	switch {
	case len(members) == 1:
		return a.who(first) + " waits for itself"
	case slices.ContainsFunc(members, func(i int) bool { return len(a.waits[i]) != 1 }):
		return a.list(members, "and") + " wait for each other"
	}
	text := a.who(first) + " waits for "
	for i, n := a.waits[first][0], 1; i != first; i, n = a.waits[i][0], n+1 {
		if n == maxNamed {
			return text + fmt.Sprintf("%s, and so on around a cycle of %d", a.who(i), len(members))
		}
		text += a.who(i) + ", which waits for "
	}
	return text + a.who(first)
}

func (a *analysis) lossText(waiters, gone []int) string {
	text := a.list(waiters, "and") + plural(len(waiters), " waits", " wait") + " for " + a.list(gone, "or")
	if len(gone) > 1 {
		return text + ", which have all gone"
	}
	if p := &a.all[gone[0]]; !answered(p) {
		return text + ", which has gone: " + plain(p.Reason)
	}
	return text + ", which has closed the group"
}

func plural(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

func few(lines []string) []string {
	if lines = slices.Compact(lines); len(lines) > maxHints {
		return append(lines[:maxHints:maxHints], fmt.Sprintf("and %d more of that kind", len(lines)-maxHints))
	}
	return lines
}

// hints names the messages that a call of process i may have been meant to receive.
func (a *analysis) hints(i int, calls []snapshot.Call) (hints []string) {
	p := &a.all[i]
	for _, c := range calls {
		for _, w := range c.Waits {
			if c.Background || w.Op == "send" {
				continue
			}
			// The nearest miss is the likeliest mistake.
			var hint string
			best := 0
			for _, m := range p.Unreceived {
				fromPeer, sameTag := w.Peer == nil || w.Peer.ID == m.From.ID, (w.Tag^m.Tag)&^w.Ignore == 0
				from := a.peerText(m.From, "")
				switch {
				case w.Internal || m.Internal:
					if best < 1 && m.Internal && m.Group != "" && m.Space != w.Space {
						best, hint = 1, fmt.Sprintf("%s has a message of %s's %s%s waiting, and is in another call", a.who(i), from, plain(m.Datatype), placeText(p, m.Place))
					}
				case best < 4 && m.Space == w.Space && fromPeer && !sameTag:
					best, hint = 4, fmt.Sprintf("%s wants %s, but the message that it has from %s has tag %d", a.who(i), tagText(w.Tag, w.Ignore), from, m.Tag)
				case best < 3 && m.Space != w.Space && fromPeer && sameTag:
					best, hint = 3, fmt.Sprintf("%s waits%s, but its message from %s with tag %d is%s", a.who(i), homeText(p, w.Place), from, m.Tag, homeText(p, m.Place))
				case best < 2 && m.Space == w.Space && !fromPeer && sameTag:
					best, hint = 2, fmt.Sprintf("%s waits for %s, but the message that it has with tag %d is from %s", a.who(i), a.peerText(*w.Peer, ""), m.Tag, from)
				}
			}
			if hint != "" {
				hints = append(hints, hint)
			}
			if m, ok := a.elsewhere(i, w); ok {
				from := a.peerText(*w.Peer, "")
				hints = append(hints, fmt.Sprintf("%s waits for %s, whose message with tag %d lies unreceived at %s", a.who(i), from, m.tag, a.who(m.at)))
			}
		}
	}
	return hints
}

// origin is a process that has sent in a space.
type origin struct {
	process int
	space   string
}

// unreceived is a message that waits at a process.
type unreceived struct {
	at  int
	tag uint64
}

// elsewhere finds a message that would have ended a wait of process i, had it been sent there.
func (a *analysis) elsewhere(i int, w snapshot.Wait) (unreceived, bool) {
	if w.Peer == nil || w.Internal || inService(w.Place) || w.Op != "recv" && w.Op != "probe" {
		return unreceived{}, false
	}
	if a.lying == nil {
		a.lying = map[origin][]unreceived{}
		for k := range a.all {
			for _, m := range a.all[k].Unreceived {
				if from := (origin{a.find(m.From), m.Space}); from.process != stranger {
					a.lying[from] = append(a.lying[from], unreceived{k, m.Tag})
				}
			}
		}
	}
	for _, m := range a.lying[origin{a.targets(i, w)[0], w.Space}] {
		if m.at != i && (w.Tag^m.tag)&^w.Ignore == 0 {
			return m, true
		}
	}
	return unreceived{}, false
}

// doubts says what could still get process i going.
func (a *analysis) doubts(i int) []string {
	doubts, known := a.doubted[i]
	if known {
		return doubts
	}
	p := &a.all[i]
	add := func(format string, args ...any) { doubts = append(doubts, a.who(i)+fmt.Sprintf(format, args...)) }
	if free := max(a.free(i, p), a.free(i, a.before[i])); free > 0 {
		add(" has %d other %s that could still act", free, plural(free, "goroutine", "goroutines"))
	}
	if p.GoroutinesCut != 0 {
		add(" has too many goroutines to look at")
	}
	if p.Handlers != 0 || slices.ContainsFunc(p.Calls, func(c snapshot.Call) bool { return c.Background }) {
		add(" has a handler or a server, which a message could set going")
	}
	for _, c := range p.Calls {
		switch {
		case c.Background:
			continue
		case len(c.Waits) == 0:
			add(" is also in %s, which could return", plain(c.Function))
		}
		if !c.Deadline.IsZero() {
			add(" gives up in %s", durationText(max(0, c.Deadline.Sub(p.Taken))))
		}
		for _, w := range c.Waits {
			if w.Peer == nil && w.Group == "" {
				add(" would take a message from a peer that has yet to connect")
			}
			if k := a.targets(i, w)[0]; w.Op == "send" && k >= 0 && a.wants(k, i, w) {
				add(" sends what %s waits for: it is on its way, or behind messages that have used up the budget", a.who(k))
			}
		}
	}
	a.doubted[i] = doubts
	return doubts
}

// free discounts the goroutines of p that are stuck in another node of its process.
func (a *analysis) free(i int, p *snapshot.Process) int {
	stuck := 0
	for _, k := range a.siblings(i) {
		for _, c := range a.all[k].Calls {
			if waiting(c) {
				stuck++
			}
		}
	}
	return p.Free - min(stuck, p.Elsewhere) // two containers may have the same host name and PID
}

// lossDoubts says what could end process i's wait for one that has gone. A listener
// that outlives its peers is cancelled by the rest of its program.
func (a *analysis) lossDoubts(i int) []string {
	doubts := a.doubts(i)
	if !a.stuck[i] && len(doubts) == 0 {
		return []string{a.who(i) + " has another call, which could return"}
	}
	return doubts
}

// wants reports whether a blocked call of process k would take a send of process i.
func (a *analysis) wants(k, i int, send snapshot.Wait) bool {
	return slices.ContainsFunc(a.all[k].Calls, func(c snapshot.Call) bool {
		return slices.ContainsFunc(c.Waits, func(w snapshot.Wait) bool {
			return w.Op != "send" && w.Space == send.Space && (w.Tag^send.Tag)&^w.Ignore == 0 && (w.Peer == nil || a.find(*w.Peer) == i)
		})
	})
}
