package observe

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spindle-go/spindle/snapshot"
)

// The text has this many of a process's calls, a call's waits, and a process's unreceived rows.
const (
	shownCalls      = 16
	shownWaits      = 4
	shownUnreceived = 8
)

// WriteText writes what spindle ps prints. It cuts long lists, and says so.
func (p Picture) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	for i, j := range p.Jobs {
		if i > 0 {
			fmt.Fprintln(out)
		}
		j.writeText(out)
	}
	for _, warning := range p.Warnings {
		fmt.Fprintln(out, "warning:", plain(warning))
	}
	return out.Flush()
}

func (j Job) writeText(w io.Writer) {
	r := newRoster(j.Processes)
	fmt.Fprintf(w, "job %s: %s, %d %s\n\n", plain(j.ID+j.alias()), plain(cmp.Or(j.Name, "unknown program")), len(j.Processes), plural(len(j.Processes), "process", "processes"))
	for i := range j.Processes {
		r.writeProcess(w, &j.Processes[i])
	}
	for _, d := range j.Deadlocks {
		title := "possible deadlock"
		if d.Certain {
			title = "DEADLOCK"
		}
		fmt.Fprintf(w, "\n%s: %s\n", title, plain(d.Text))
		for _, hint := range d.Hints {
			fmt.Fprintf(w, "  hint: %s\n", plain(hint))
		}
	}
	for _, h := range j.Holdups {
		fmt.Fprintf(w, "\nheld up: %s\n", plain(h.Text))
	}
}

func (r *roster) writeProcess(w io.Writer, p *snapshot.Process) {
	state := plain(string(p.State))
	if p.Reason != "" {
		state += ": " + plain(p.Reason)
	}
	var where []string
	if p.Program != "" {
		where = append(where, plain(p.Program))
	}
	if p.PID != 0 {
		where = append(where, fmt.Sprint("pid ", p.PID))
	}
	if p.Host != "" {
		where = append(where, "on "+plain(p.Host))
	}
	if len(where) != 0 {
		state += "  (" + strings.Join(where, ", ") + ")"
	}
	fmt.Fprintf(w, "%s  %s\n", who(p), state)

	cut := p.CallsCut
	for n, row := range r.foldCalls(p) {
		if n >= shownCalls {
			cut += 1 + row.alike
			continue
		}
		r.writeCall(w, p, row)
	}
	if cut > 0 {
		fmt.Fprintf(w, "  ... and %d more %s\n", cut, plural(cut, "call", "calls"))
	}
	cut = p.UnreceivedCut
	for n, m := range foldServices(p.Unreceived) {
		if n >= shownUnreceived {
			cut += m.Count
			continue
		}
		what := fmt.Sprintf("tag %d, %s", m.Tag, sizeText(m.Size))
		switch {
		case inService(m.Place):
			what = sizeText(m.Size) + " in all"
		case m.Internal && m.Datatype != "":
			what = sizeText(m.Size) + " of " + plain(m.Datatype)
		case m.Datatype != "":
			what += ", " + plain(m.Datatype)
		}
		fmt.Fprintf(w, "  unreceived: %d from %s%s, %s\n", m.Count, r.peerText(m.From, subgroup(p, m.Place)), placeText(p, m.Place), what)
	}
	if cut > 0 {
		fmt.Fprintf(w, "  ... and %d more unreceived\n", cut)
	}
	r.writeConnections(w, p)
}

// writeConnections names the peers of each plugin, in one line.
func (r *roster) writeConnections(w io.Writer, p *snapshot.Process) {
	peers := map[string][]string{}
	for _, c := range p.Connections {
		if c.Plugin != "" && !ended(c) {
			peers[c.Plugin] = append(peers[c.Plugin], r.peerText(c.Peer, ""))
		}
	}
	var parts []string
	for _, plugin := range slices.Sorted(maps.Keys(peers)) {
		names := slices.Compact(peers[plugin]) // a snapshot lists a peer's connections together
		named := min(len(names), maxNamed)
		parts = append(parts, plain(plugin)+" to "+series(names[:named], len(names)-named, "and"))
	}
	if len(parts) != 0 {
		fmt.Fprintf(w, "  connections: %s\n", strings.Join(parts, "; "))
	}
}

// callRow is a call, and the count of younger ones that are like it.
type callRow struct {
	snapshot.Call
	alike int
}

// foldCalls makes one row of the program's calls that read the same, but for their times and
// the tags of rpc or its like.
func (r *roster) foldCalls(p *snapshot.Process) (rows []callRow) {
	rowOf := map[string]int{}
	for _, c := range p.Calls {
		if c.Background {
			continue
		}
		bare := c
		bare.Blocked, bare.Waits = 0, slices.Clone(c.Waits)
		for n := range bare.Waits {
			if inService(bare.Waits[n].Place) {
				bare.Waits[n].Tag = 0
			}
		}
		var text strings.Builder
		r.writeCall(&text, p, callRow{Call: bare})
		if n, ok := rowOf[text.String()]; ok {
			rows[n].alike++
			continue
		}
		rowOf[text.String()], rows = len(rows), append(rows, callRow{Call: c})
	}
	return rows
}

// lacksServer reports whether c is a call of package rpc that no server has. One that has been
// sent waits for a message.
func lacksServer(c snapshot.Call) bool {
	return len(c.Waits) == 0 && (strings.HasPrefix(c.Function, "rpc.Call") || c.Function == "rpc.Client.Ready")
}

// foldServices makes one row of each peer's messages in a space of rpc or its like, whose
// tags mean nothing to the program. The Size of such a row is its total.
func foldServices(all []snapshot.Messages) (rows []snapshot.Messages) {
	for _, m := range all {
		if inService(m.Place) {
			m.Size *= m.Count
			if i := slices.IndexFunc(rows, func(row snapshot.Messages) bool { return row.Place == m.Place && row.From == m.From }); i >= 0 {
				rows[i].Count, rows[i].Size = rows[i].Count+m.Count, rows[i].Size+m.Size
				continue
			}
		}
		rows = append(rows, m)
	}
	return rows
}

func (r *roster) writeCall(w io.Writer, p *snapshot.Process, c callRow) {
	line := plain(cmp.Or(c.Function, "a call"))
	if c.Source != "" {
		line += " at " + plain(c.Source)
	}
	if c.Blocked > 0 {
		line += ", for " + durationText(c.Blocked)
	}
	if c.alike > 0 {
		line += fmt.Sprintf(", and %d more like it", c.alike)
	}
	fmt.Fprintf(w, "  %s\n", line)
	if lacksServer(c.Call) {
		fmt.Fprintln(w, "    waits for a server that is up and has room")
	}
	if k := c.Collective; k != nil && len(c.Waits) != 0 {
		line = fmt.Sprintf("%s, collective %d%s", plain(k.Name), k.Number+1, placeText(p, c.Waits[0].Place))
		if k.Root >= 0 {
			line += fmt.Sprint(", root ", k.Root)
			if subgroup(p, c.Waits[0].Place) != "" {
				line += fmt.Sprintf(" (world rank %d)", k.WorldRoot)
			}
		}
		if k.Size != 0 {
			line += ", " + sizeText(k.Size)
		}
		if k.Datatype != "" {
			line += ", " + plain(k.Op) + " of " + plain(k.Datatype)
		}
		fmt.Fprintf(w, "    %s\n", line)
	}
	for _, wait := range c.Waits[:min(len(c.Waits), shownWaits)] {
		fmt.Fprintf(w, "    %s\n", r.waitText(p, wait, c.Collective != nil))
	}
	if more := len(c.Waits) - shownWaits; c.WaitsCut {
		fmt.Fprintln(w, "    ... or any of many more")
	} else if more > 0 {
		fmt.Fprintf(w, "    ... or any of %d more\n", more)
	}
}

func (r *roster) waitText(p *snapshot.Process, w snapshot.Wait, step bool) string {
	peer := "any source"
	if w.Peer != nil {
		peer = r.peerText(*w.Peer, subgroup(p, w.Place))
	}
	text := plain(w.Op)
	switch w.Op {
	case "send":
		text += " to " + peer
	case "recv", "probe":
		text += " from " + peer
	default:
		return text + " with " + peer
	}
	if !step {
		text += placeText(p, w.Place) + ", " + tagText(w.Tag, w.Ignore)
	}
	if w.Op == "send" || w.Size != 0 {
		text += ", " + sizeText(w.Size)
	}
	if w.Datatype != "" {
		text += ", " + plain(w.Datatype)
	}
	if w.Moving {
		text += ", under way"
	}
	return text
}

// subgroup returns the ID of the place's group, unless that is p's World.
func subgroup(p *snapshot.Process, at snapshot.Place) string {
	if at.Group == p.World {
		return ""
	}
	return at.Group
}

// peerText gives the rank in a group as well, unless group is empty.
func (r *roster) peerText(peer snapshot.Peer, group string) string {
	name := who(&snapshot.Process{Name: peer.Name, Rank: peer.WorldRank})
	if i := r.find(peer); i >= 0 {
		name = r.who(i)
	}
	switch {
	case group == "" || peer.Rank < 0:
		return name
	case peer.WorldRank >= 0:
		return fmt.Sprintf("rank %d (world rank %d)", peer.Rank, peer.WorldRank)
	}
	return fmt.Sprintf("rank %d (%s)", peer.Rank, name)
}

// placeText is empty for the default space.
func placeText(p *snapshot.Process, at snapshot.Place) string {
	if at.Space == "" {
		return ""
	}
	return homeText(p, at)
}

func homeText(p *snapshot.Process, at snapshot.Place) string {
	switch g, ok := groupOf(p, at.Group); {
	case ok:
		return fmt.Sprintf(" in group %.64q", cmp.Or(g.Name, shortKey(g.ID)))
	case at.Space == "":
		return " in the default space"
	}
	return fmt.Sprintf(" in space %.64q", at.Space)
}

func tagText(tag, ignore uint64) string {
	switch ignore {
	case 0:
		return fmt.Sprint("tag ", tag)
	case ^uint64(0):
		return "any tag"
	}
	return fmt.Sprintf("tag %#x ignoring %#x", tag, ignore)
}

// sizeText is exact, since a size is often the clue.
func sizeText(n int) string {
	unit := "B"
	for _, larger := range [...]string{"KiB", "MiB", "GiB"} {
		if n == 0 || n%1024 != 0 {
			break
		}
		n, unit = n/1024, larger
	}
	return fmt.Sprint(n, " ", unit)
}

func durationText(d time.Duration) string {
	switch {
	case d >= time.Minute:
		return d.Round(time.Second).String()
	case d >= time.Second:
		return d.Round(100 * time.Millisecond).String()
	case d >= time.Millisecond:
		return d.Round(time.Millisecond).String()
	}
	return d.Round(time.Microsecond).String()
}

// plain escapes whatever a terminal would act on, line breaks included.
func plain(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
