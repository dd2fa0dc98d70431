package trace_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/tracefile"
	"github.com/spindle-go/spindle/observe/trace"
)

type chromeEvent struct {
	Ph, Name, Cat, Bp, S string
	Pid, Tid             *uint32
	ID                   uint64
	Ts, Dur              *float64
	Args                 map[string]any
	start, end           int64
}

type imported struct {
	events []*chromeEvent
	arrows [][2]*chromeEvent // the slices at tail and head
}

// importChrome reads a trace's JSON as Perfetto does, and fails at whatever that would drop,
// misplace or turn round.
func importChrome(t testing.TB, tr *trace.Trace) imported {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, tr.WriteChrome(&out))
	require.True(t, utf8.Valid(out.Bytes()))
	var file struct {
		DisplayTimeUnit string
		TraceEvents     []*chromeEvent
	}
	require.NoError(t, json.Unmarshal(out.Bytes(), &file))
	require.Contains(t, []string{"ms", "ns"}, file.DisplayTimeUnit)
	im := imported{events: file.TraceEvents}
	if tr.End < 1e15 { // beyond eleven days a float has no nanoseconds
		require.NoError(t, im.read())
	}
	return im
}

func (im *imported) read() error {
	owners, named := map[uint32]uint32{}, map[uint32]bool{}
	for _, e := range im.events {
		if e.Pid == nil || e.Tid == nil || e.Ts == nil || *e.Ts < 0 || e.Name == "" || (e.Ph == "X") != (e.Dur != nil) {
			return fmt.Errorf("%+v lacks a field", e)
		}
		if owners[*e.Tid] = cmp.Or(owners[*e.Tid], *e.Pid); *e.Pid == 0 || owners[*e.Tid] != *e.Pid {
			return fmt.Errorf("tid %d is not one process's", *e.Tid)
		}
		if e.start = int64(*e.Ts * 1000); e.Dur != nil { // cut, not rounded: the harsher way
			e.end = e.start + int64(*e.Dur*1000)
		}
		named[*e.Tid] = named[*e.Tid] || e.Ph == "M" && e.Name == "thread_name"
	}
	stacks, tails := map[uint32][]*chromeEvent{}, map[string]*chromeEvent{}
	for _, e := range slices.SortedStableFunc(slices.Values(im.events), func(a, b *chromeEvent) int { return cmp.Compare(a.start, b.start) }) {
		stack := stacks[*e.Tid]
		var top *chromeEvent
		switch flow := fmt.Sprint(e.Cat, e.Name, e.ID); {
		case !named[*e.Tid]:
			return fmt.Errorf("tid %d has no name", *e.Tid)
		case e.Ph == "X":
			stack = slices.DeleteFunc(stack, func(open *chromeEvent) bool { return open.end <= e.start })
			if e.end < e.start || len(stack) != 0 && e.end > stack[len(stack)-1].end {
				return fmt.Errorf("%+v does not nest", e)
			}
			stacks[*e.Tid] = append(stack, e)
		case e.Ph == "s" || e.Ph == "f" && e.Bp == "e":
			if len(stack) != 0 {
				top = stack[len(stack)-1]
			}
			tail, begun := tails[flow]
			if top == nil || top.end <= e.start || begun != (e.Ph == "f") || begun && (tail == nil || tail.start > top.start) {
				return fmt.Errorf("the arrow's end %+v is outside a slice, repeated or backwards", e)
			}
			if tails[flow] = top; begun {
				tails[flow], im.arrows = nil, append(im.arrows, [2]*chromeEvent{tail, top})
			}
		case e.Ph == "i" && e.S == "t":
		case e.Ph == "M" && e.Args[strings.TrimPrefix(strings.TrimPrefix(e.Name, "process_"), "thread_")] != nil:
		default:
			return fmt.Errorf("%+v is not in the format", e)
		}
	}
	if len(tails) != len(im.arrows) {
		return fmt.Errorf("%d arrows begin, and %d end", len(tails), len(im.arrows))
	}
	return nil
}

func (im imported) count(category, name string) (n int) {
	for _, e := range im.events {
		if e.Cat == category && e.Name == name {
			n++
		}
	}
	return n
}

func TestSlicesNestHoweverCallsOverlap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	a, b := newFake("a", 0), newFake("b", 0)
	b.Clock = a.Clock
	for at := range int64(300) { // all within a few nanoseconds of each other
		a.send(b, 1000+at*7, 0)
		b.requests++
		start := random.Int64N(3000)
		b.add(start, tracefile.Event{Op: 3, Request: b.requests}, tracefile.Begin)
		b.add(start+random.Int64N(200), tracefile.Event{Op: 3, Request: b.requests}, tracefile.End)
	}
	im := importChrome(t, load(t, folder(t, a, b)))
	require.Equal(t, 300, im.count("call", "probe"))
	require.Len(t, im.arrows, 300)
	for _, arrow := range im.arrows {
		require.Equal(t, [2]string{"send", "received"}, [2]string{arrow[0].Name, arrow[1].Name})
	}
	require.Less(t, im.count("__metadata", "thread_name"), 200, "tracks are used again")
}

func TestNamesAndTagsSurviveAsText(t *testing.T) {
	const text = "\"},\\\n\x00\x1b[2J</script>\u2028é"
	a := newFake("a", 0)
	a.Name = text
	a.add(1, tracefile.Event{Text: text + "\xff", Tag: 1<<64 - 1}, tracefile.Custom)
	a.note(tracefile.Note{Gap: &tracefile.Gap{End: 1, Dropped: 12}})
	seen := map[string]map[string]any{}
	for _, e := range importChrome(t, load(t, folder(t, a))).events {
		seen[e.Name] = e.Args
	}
	require.Equal(t, text, seen["process_name"]["name"])
	require.Equal(t, "0xffffffffffffffff", seen[text+"\ufffd"]["tag"])
	require.EqualValues(t, 12, seen["dropped"]["events"])
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestAFailedWriteIsReported(t *testing.T) {
	require.ErrorIs(t, load(t, folder(t, newFake("a", 0))).WriteChrome(fullDisk{}), syscall.ENOSPC)
}
