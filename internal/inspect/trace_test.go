package inspect

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/internal/settings"
	"github.com/spindle-go/spindle/internal/tracefile"
	"github.com/spindle-go/spindle/observe/trace"
	"github.com/spindle-go/spindle/snapshot"
)

// traceRig is a tracer without an engine, on a disk that can fill up.
type traceRig struct {
	*tracer
	t      *testing.T
	writer *traceWriter
	disk   *smallDisk
	space  event.Space
	log    bytes.Buffer
}

type smallDisk struct {
	traceOutput
	room   int64
	writes int
}

func (d *smallDisk) WriteAt(b []byte, at int64) (int, error) {
	d.writes++
	n, err := d.traceOutput.WriteAt(b[:max(min(int64(len(b)), d.room-at), 0)], at)
	if err == nil && n < len(b) {
		err = syscall.ENOSPC
	}
	return n, err
}

func newTraceRig(t *testing.T) *traceRig {
	r := &traceRig{t: t}
	r.tracer = newTracer(&Node{Options: Options{ID: "id", Logger: zerolog.New(&r.log), Settings: &settings.Values{Name: "rig", Trace: t.TempDir()}}})
	var err error
	r.writer, err = createTrace(r.node, r.started)
	require.NoError(t, err)
	r.disk = &smallDisk{traceOutput: r.writer.file, room: maxTraceBytes}
	r.writer.file, r.writer.datatypes = r.disk, func() []snapshot.Datatype { return nil }
	t.Cleanup(func() { _ = r.disk.Close() }) // the test may have
	return r
}

func (r *traceRig) emit(count int, text string) {
	ev := event.Event{Kind: event.Custom, Space: &r.space, Text: text}
	for range count {
		ev.Time = time.Now().UnixNano()
		r.Record(&ev)
	}
}

func (r *traceRig) flush() {
	r.writer.write(r.filling, int64(time.Since(r.started)))
	r.filling.reset()
}

func (r *traceRig) load() (*trace.Trace, trace.Process) {
	loaded, err := trace.Load(r.writer.dir)
	require.NoError(r.t, err)
	require.Empty(r.t, loaded.Warnings)
	for _, p := range loaded.Processes {
		if p.File != "" {
			return loaded, p
		}
	}
	panic("a trace has a process")
}

func TestRecordingAnEventAllocatesNothing(t *testing.T) {
	r := newTraceRig(t)
	peers, spaces := make([]event.Peer, 2*batchRefs), make([]event.Space, 2*batchRefs)
	var ev event.Event
	require.Zero(t, testing.AllocsPerRun(1, func() {
		r.filling.reset()
		for i := range peers {
			ev = event.Event{Kind: event.Kind(i % int(event.Labelled+1)), Peer: &peers[i], Space: &spaces[i], Text: "text", Tag: uint64(i)}
			r.Record(&ev)
		}
	}))
}

func TestATraceCountsWhatItDropsAndSaysWhere(t *testing.T) {
	r := newTraceRig(t)
	const burst = 5000
	r.emit(burst, strings.Repeat("x", 1000))
	require.LessOrEqual(t, r.filling.events.Len(), batchBytes)
	r.flush()
	_, p := r.load()
	require.NotZero(t, p.Dropped, "a kill now would not hide the gap")
	kept := len(p.Events)
	require.EqualValues(t, burst-kept, p.Dropped)

	r.emit(1, "after")
	r.flush()
	r.writer.close(int64(time.Since(r.started)))
	_, p = r.load()
	require.Len(t, p.Gaps, 1)
	require.EqualValues(t, burst-kept, p.Gaps[0].Dropped)
	require.GreaterOrEqual(t, p.Gaps[0].Start, p.Events[kept-1].Time)
	require.LessOrEqual(t, p.Gaps[0].End, p.Events[kept].Time)
	require.Contains(t, r.log.String(), fmt.Sprintf(`"dropped":%d`, p.Dropped))
}

func TestATraceOutlivesAFullDisk(t *testing.T) {
	r := newTraceRig(t)
	r.space.Name = "first noted in a write that fails"
	r.disk.room = r.writer.size + 100
	for range 3 {
		r.emit(100, "lost")
		r.flush()
	}
	_, p := r.load()
	require.EqualValues(t, 300, p.Dropped)
	require.Equal(t, 1, strings.Count(r.log.String(), "no space left on device"))

	r.disk.room = maxTraceBytes
	r.emit(1, "kept")
	r.flush()
	loaded, p := r.load()
	require.EqualValues(t, 300, p.Dropped)
	require.Len(t, p.Events, 1)
	require.Equal(t, r.space.Name, loaded.Spaces[p.Events[0].Space].Name)
}

func TestATraceStopsAtItsLimitAndGoesOnCounting(t *testing.T) {
	r := newTraceRig(t)
	r.writer.limit = 8 << 10
	for range 50 {
		r.emit(100, "step")
		r.flush()
	}
	r.writer.close(int64(time.Since(r.started)))
	info, err := os.Stat(r.disk.Name())
	require.NoError(t, err)
	require.LessOrEqual(t, info.Size(), r.writer.limit)
	_, p := r.load()
	require.True(t, p.Closed)
	require.NotEmpty(t, p.Events)
	require.EqualValues(t, 5000-len(p.Events), p.Dropped)
	require.Equal(t, 1, strings.Count(r.log.String(), "reached its limit"))
}

func TestTheTraceWriterIsPromptAndThenAsleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newTraceRig(t)
		go r.run(r.writer)
		r.emit(3, "soon")
		time.Sleep(traceDelay)
		synctest.Wait()
		require.Equal(t, 1, r.disk.writes)
		time.Sleep(time.Hour)
		synctest.Wait()
		require.Equal(t, 1, r.disk.writes)

		r.emit(batchBytes/4/1000, strings.Repeat("x", 1000))
		synctest.Wait()
		require.Equal(t, 2, r.disk.writes, "a batch that fills up waits for no timer")
		close(r.stop)
		<-r.done
	})
}

func TestTheTraceWriterForgetsOldPeersAndLearnsLateRanks(t *testing.T) {
	r := newTraceRig(t)
	for range 4 {
		for range batchRefs - 1 {
			r.Record(&event.Event{Kind: event.Custom, Space: &r.space, Peer: &event.Peer{Name: "guest", ID: "guest"}})
		}
		r.flush()
		require.LessOrEqual(t, len(r.writer.peers), maxRemembered+batchRefs)
	}
	r.node.world.Store(&event.Labels{Group: "w", World: "w", Size: 2, Rank: 1, RankOf: func(string) int { return 0 }})
	r.space.SetLabels(&event.Labels{Group: "huge", World: "w", Size: tracefile.MaxMembers + 1})
	r.writer.close(0)
	loaded, p := r.load()
	require.Len(t, p.Events, 4*(batchRefs-1))
	require.Equal(t, 1, p.Rank)
	require.Equal(t, trace.Process{Name: "guest", ID: "guest", World: p.World, Rank: 0}, loaded.Processes[0])
}
