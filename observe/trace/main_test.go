package trace_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle/internal/tracefile"
	"github.com/spindle-go/spindle/observe/trace"
)

const victimVariable = "TRACE_TEST_VICTIM"

func TestMain(m *testing.M) {
	if addr := os.Getenv(victimVariable); addr != "" {
		fmt.Fprintln(os.Stderr, victim(addr))
		os.Exit(1)
	}
	goleak.VerifyTestMain(m)
}

// load holds every trace to the package's promises, and its JSON to the format's rules.
func load(t testing.TB, dir string) *trace.Trace {
	t.Helper()
	loaded, err := trace.Load(dir)
	require.NoError(t, err)
	require.NoError(t, soundness(loaded))
	importChrome(t, loaded)
	return loaded
}

func soundness(tr *trace.Trace) error {
	ordered := func(times ...int64) bool { return slices.IsSorted(times) }
	index := func(i, count int) bool { return i >= trace.None && i < count }
	for _, p := range tr.Processes {
		if !ordered(0, p.Start, p.End, tr.End) || !index(p.World, len(tr.Groups)) {
			return fmt.Errorf("process %q: %d to %d of %d", p.Name, p.Start, p.End, tr.End)
		}
		last := p.Start
		for _, s := range p.States {
			if !ordered(last, s.Start, s.End, p.End) || len(p.Gaps) == 0 && s.Start != last {
				return fmt.Errorf("state %+v after %d", s, last)
			}
			last = s.End
		}
		if len(p.Gaps) == 0 && last != p.End {
			return fmt.Errorf("the states of %q end at %d, and it at %d", p.Name, last, p.End)
		}
		last = p.Start
		for _, c := range p.Calls {
			if !ordered(last, c.Start, c.End, p.End) || !index(c.Peer, len(tr.Processes)) || !index(c.Message, len(tr.Messages)) || c.Size < 0 {
				return fmt.Errorf("call %+v after %d", c, last)
			}
			last = c.Start
		}
	}
	last := int64(0)
	for _, m := range tr.Messages {
		known := slices.DeleteFunc([]int64{m.Sent, m.Arrived, m.Matched, m.Received, tr.End}, func(t int64) bool { return t == trace.None })
		if !ordered(known...) || known[0] < last || min(m.From, m.To) < 0 {
			return fmt.Errorf("message %+v after %d", m, last)
		}
		last = known[0]
	}
	return nil
}

func named(t testing.TB, tr *trace.Trace, name string) (int, trace.Process) {
	t.Helper()
	i := slices.IndexFunc(tr.Processes, func(p trace.Process) bool { return p.Name == name })
	require.NotEqual(t, -1, i, name)
	return i, tr.Processes[i]
}

// epoch is when made-up nodes start: in 2023.
const epoch = 1_700_000_000_000_000_000

// fake makes up a node's file. Its methods take true times, from epoch.
type fake struct {
	tracefile.Node
	drift    float64
	notes    []byte
	peers    []string
	events   []tracefile.Event
	sent     map[*fake]uint64
	requests uint64
}

// newFake makes a node on a host of its own, whose clock is ahead by skew.
func newFake(name string, skew int64) *fake {
	f := &fake{Node: tracefile.Node{Name: name, ID: name, Clock: name, Process: name, Start: epoch + skew}, sent: map[*fake]uint64{}}
	f.note(tracefile.Note{Space: &tracefile.Space{Number: 1}})
	return f
}

func (f *fake) note(n tracefile.Note) { f.notes = tracefile.AppendNote(f.notes, n) }

func (f *fake) peer(other *fake) uint64 {
	if !slices.Contains(f.peers, other.ID) {
		f.peers = append(f.peers, other.ID)
		f.note(tracefile.Note{Peer: &tracefile.Peer{Number: uint64(len(f.peers)), Name: other.Name, ID: other.ID, Conn: min(f.ID, other.ID) + max(f.ID, other.ID), Rank: -1}})
	}
	return uint64(slices.Index(f.peers, other.ID) + 1)
}

func (f *fake) add(at int64, ev tracefile.Event, kinds ...tracefile.Kind) {
	ev.Time, ev.Space = at+int64(f.drift*float64(at)), 1
	for _, ev.Kind = range kinds {
		f.events = append(f.events, ev)
	}
}

// send adds a message for which a receive has waited for a microsecond.
func (f *fake) send(to *fake, at, latency int64) {
	f.sent[to]++
	f.requests++
	to.requests++
	f.add(at, tracefile.Event{Op: 1, Request: f.requests, Seq: f.sent[to], Peer: f.peer(to), Len: 8}, tracefile.Begin, tracefile.Left, tracefile.End)
	in := tracefile.Event{Op: 2, Request: to.requests, Message: to.requests, Seq: f.sent[to], Peer: to.peer(f), Len: 8}
	to.add(max(at+latency-1000, 0), in, tracefile.Begin, tracefile.WaitBegin)
	to.add(at+latency, in, tracefile.Arrived, tracefile.Matched, tracefile.End, tracefile.WaitEnd)
}

func (f *fake) bytes(perBlock int) []byte {
	slices.SortStableFunc(f.events, func(a, b tracefile.Event) int { return cmp.Compare(a.Time, b.Time) })
	file, numbers, end := append(tracefile.AppendStart(nil, f.Node), f.notes...), make([]uint64, len(f.peers)), int64(0)
	for i := range numbers {
		numbers[i] = uint64(i + 1)
	}
	for events := range slices.Chunk(f.events, perBlock) {
		var e tracefile.Encoder
		for i := range events {
			e.Add(&events[i])
		}
		end = events[len(events)-1].Time
		file = e.AppendBlock(file, end, numbers, []uint64{1})
	}
	return tracefile.AppendNote(file, tracefile.Note{Closed: &end})
}

func put(t testing.TB, dir, name string, file []byte) {
	require.NoError(t, os.WriteFile(filepath.Join(dir, name+tracefile.Suffix), file, 0o600))
}

func folder(t testing.TB, fakes ...*fake) string {
	dir := t.TempDir()
	for _, f := range fakes {
		put(t, dir, f.ID, f.bytes(10000))
	}
	return dir
}
