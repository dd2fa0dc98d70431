package trace_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/spindle-go/spindle/internal/tracefile"
	"github.com/spindle-go/spindle/observe/trace"
)

// sample is two nodes that have something of everything.
func sample() (a, b *fake) {
	a, b = newFake("a", 0), newFake("b", ms)
	a.send(b, 10*us, 5*us)
	b.send(a, 20*us, 5*us)
	a.add(1, tracefile.Event{Text: "Bcast"}, tracefile.CollectiveBegin, tracefile.Custom, tracefile.Access, tracefile.CollectiveEnd)
	a.note(tracefile.Note{
		World: &tracefile.World{ID: "w"}, Gap: &tracefile.Gap{End: 1, Dropped: 1},
		Space: &tracefile.Space{Number: 1, Group: &tracefile.Group{ID: "w", World: "w", Size: 2, WorldRanks: []int{0, 1}}},
	})
	return a, b
}

func TestAFileThatIsCutOrDamagedAnywhereGivesWhatCanBeRead(t *testing.T) {
	a, b := sample()
	dir, whole := folder(t, b), a.bytes(4)
	calls := 0
	for n := range whole {
		put(t, dir, "a", whole[:n])
		tr := load(t, dir)
		_, p := named(t, tr, "a")
		require.False(t, p.Closed)
		require.GreaterOrEqual(t, len(p.Calls), calls)
		calls = len(p.Calls)

		damaged := slices.Clone(whole)
		damaged[n] ^= 0x80
		put(t, dir, "a", damaged)
		tr, err := trace.Load(dir)
		require.NoError(t, err)
		require.Contains(t, strings.Join(tr.Warnings, "\n"), `"a.sptrace"`, "byte %d", n)
	}
	require.Equal(t, 3, calls)
}

func TestAFolderWithoutATraceIsAClearError(t *testing.T) {
	for want, prepare := range map[string]func(path string) error{
		"has no .sptrace file":      func(path string) error { return os.WriteFile(path+".txt", nil, 0o600) },
		"the file is empty":         func(path string) error { return os.WriteFile(path, nil, 0o600) },
		"it is not a Spindle trace": func(path string) error { return os.WriteFile(path, []byte("{}"), 0o600) },
		"it is not a plain file":    func(path string) error { return unix.Mkfifo(path, 0o600) },
		"no such file or directory": func(path string) error { return os.Remove(filepath.Dir(path)) },
	} {
		dir := t.TempDir()
		require.NoError(t, prepare(filepath.Join(dir, "x.sptrace")))
		_, err := trace.Load(dir)
		require.ErrorContains(t, err, want)
	}
}

func TestACopyOfAFileIsNotCountedTwice(t *testing.T) {
	a, b := sample()
	dir := folder(t, a, b)
	put(t, dir, "0 earlier copy", a.bytes(1)[:len(a.bytes(10000))-50])
	tr := load(t, dir)
	require.Len(t, tr.Messages, 2)
	require.Equal(t, []string{`"0 earlier copy.sptrace" is left out: it is a copy of "a.sptrace"`}, tr.Warnings)
}

func TestARestartedRankHasAProcessForEachLife(t *testing.T) {
	first, second, other := newFake("first", 0), newFake("second", ms), newFake("other job", -ms)
	first.Job, second.Job, other.Job = "job", "job", "another"
	for _, f := range []*fake{first, second, other} {
		f.note(tracefile.Note{World: &tracefile.World{ID: "w"}, Space: &tracefile.Space{Number: 1, Group: &tracefile.Group{ID: "w", Size: 2}}})
	}
	tr := load(t, folder(t, second, first, other))
	require.Len(t, tr.Processes, 2)
	require.Equal(t, "first", tr.Processes[0].Name)
	require.Equal(t, []int{1, trace.None}, tr.Groups[0].Members)
}

func TestAFewBytesCannotClaimEndlessMembers(t *testing.T) {
	a := newFake("a", 0)
	for i := range 1000 {
		a.note(tracefile.Note{Space: &tracefile.Space{Group: &tracefile.Group{ID: strings.Repeat("g", i+1), Size: tracefile.MaxMembers}}})
	}
	tr := load(t, folder(t, a))
	require.Len(t, tr.Warnings, 1)
	require.Empty(t, tr.Groups[999].Members)
}

func TestSenselessEventsAndTimesStillGiveASoundTrace(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(rt *rapid.T) {
		few := func(label string) uint64 { return rapid.Uint64Max(2).Draw(rt, label) }
		fakes := []*fake{newFake("a", 0), newFake("b", 0), newFake("c", 0)}
		for _, f := range fakes {
			f.Clock, f.Start, f.Boot = fakes[few("clock")].ID, rapid.Int64Range(0, 1<<62).Draw(rt, "start"), rapid.Int64().Draw(rt, "boot")
			for range rapid.IntRange(0, 40).Draw(rt, "events") {
				ev := tracefile.Event{Op: uint8(few("op")), Failed: few("failed") == 2, Request: few("request"), Message: few("message"), Seq: few("seq"), Peer: f.peer(fakes[few("peer")])}
				f.add(rapid.Int64Range(0, 1<<58).Draw(rt, "time"), ev, tracefile.Kind(rapid.IntRange(1, 12).Draw(rt, "kind")))
			}
			put(t, dir, f.ID, f.bytes(7))
		}
		tr, err := trace.Load(dir)
		require.NoError(rt, err)
		require.NoError(rt, soundness(tr))
		require.NoError(rt, tr.WriteChrome(io.Discard))
	})
}

// reseal puts the checksums right, so that the fuzzer gets past them.
func reseal(file []byte) []byte {
	file = bytes.Clone(file)
	for rest := file[min(len(file), 16):]; len(rest) >= 9; {
		body := rest[9:]
		body = body[:min(uint32(len(body)), binary.LittleEndian.Uint32(rest[1:]))]
		binary.LittleEndian.PutUint32(rest[1:], uint32(len(body)))
		binary.LittleEndian.PutUint32(rest[5:], crc32.ChecksumIEEE(body))
		rest = rest[9+len(body):]
	}
	return file
}

func FuzzAnyFilesGiveASoundTraceOrAnError(f *testing.F) {
	a, b := sample()
	f.Add(a.bytes(100), b.bytes(100))
	f.Add(a.bytes(3), []byte{})
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, a, b []byte) {
		put(t, dir, "a", reseal(a))
		put(t, dir, "b", reseal(b))
		if tr, err := trace.Load(dir); err == nil {
			require.NoError(t, soundness(tr))
			importChrome(t, tr)
		}
	})
}

// Nine events make a message.
func BenchmarkAMillionEvents(b *testing.B) {
	var fakes []*fake
	for i := range 128 {
		fakes = append(fakes, newFake(strings.Repeat("n", i+1), int64(i)*ms))
	}
	for i := range 1_000_000/9 + 1 {
		fakes[i%128].send(fakes[(i+1+i/128%2*126)%128], int64(i)*us, 5*us)
	}
	dir := folder(b, fakes...)
	var tr *trace.Trace
	var err error
	b.Run("Load", func(b *testing.B) {
		for b.Loop() {
			tr, err = trace.Load(dir)
			require.NoError(b, err)
		}
	})
	b.Run("WriteChrome", func(b *testing.B) {
		tr, err = trace.Load(dir)
		require.NoError(b, err)
		for b.Loop() {
			require.NoError(b, tr.WriteChrome(io.Discard))
		}
	})
}
