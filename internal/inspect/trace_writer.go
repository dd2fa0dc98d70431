package inspect

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/internal/tracefile"
	"github.com/spindle-go/spindle/snapshot"
)

const (
	// maxTraceBytes limits a file. The last traceReserve are kept for its gap and its end.
	maxTraceBytes = 256 << 20
	traceReserve  = 512
	// maxRemembered limits the peers, and the spaces, that the writer knows to be in the
	// file. Beyond that it forgets them, and describes them again as they come.
	maxRemembered   = 2 * batchRefs
	maxLabelBytes   = 1024
	maxDatatypes    = 256
	maxTypeMapBytes = 64 << 10
)

var errTraceFull = errors.New("the file has reached its limit of 256 MiB")

// traceOutput is what the writer needs of an *os.File.
type traceOutput interface {
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Name() string
}

// traceWriter belongs to the tracer's goroutine, and so may call the functions of Labels.
// The file's first size bytes are whole blocks. After them there may be a note of the gap
// so far, which the next write replaces.
type traceWriter struct {
	node        *Node
	dir         string
	file        traceOutput
	size, limit int64
	gap         tracefile.Gap // not within size yet
	full        bool
	warned      bool
	dropped     uint64
	out         []byte
	// datatypes lists those in use, and is not called again before nextLook.
	datatypes func() []snapshot.Datatype
	nextLook  time.Time

	// What the file says, so that only news is written.
	world   *event.Labels
	peers   map[*event.Peer]tracefile.Peer
	spaces  map[*event.Space]notedSpace
	types   map[string]bool
	numbers uint64
}

type notedSpace struct {
	number uint64
	labels *event.Labels
	name   string // of the group
}

// write adds a batch to the file, or else to the gap.
func (w *traceWriter) write(b *batch, now int64) {
	if w.full || !w.writeEvents(b, now) {
		w.gap.Add(b.kept)
		w.dropped += b.kept.Dropped
	}
	w.gap.Add(b.dropped)
	if w.dropped += b.dropped.Dropped; w.gap.Dropped != 0 {
		_, _ = w.file.WriteAt(w.appendGap(nil), w.size) // for a kill's sake: the next write has it too
	}
}

func (w *traceWriter) writeEvents(b *batch, now int64) bool {
	if max(len(w.peers), len(w.spaces)) > maxRemembered {
		w.forget()
	}
	w.out = w.appendGap(w.out[:0])
	w.noteWorld()
	if !time.Now().Before(w.nextLook) {
		w.noteDatatypes()
	}
	var peers, spaces []uint64
	for _, p := range b.peers.list {
		peers = append(peers, w.notePeer(p))
	}
	for _, s := range b.spaces.list {
		spaces = append(spaces, w.noteSpace(s))
	}
	w.out = b.events.AppendBlock(w.out, now, peers, spaces)
	return w.commit(w.limit - traceReserve)
}

// close first writes the names that have changed since their spaces were last used.
func (w *traceWriter) close(now int64) {
	if !w.full {
		w.out = w.appendGap(w.out[:0])
		w.noteWorld()
		w.noteDatatypes()
		for s := range w.spaces {
			w.noteSpace(s)
		}
		w.commit(w.limit - traceReserve)
	}
	w.out = tracefile.AppendNote(w.appendGap(w.out[:0]), tracefile.Note{Closed: &now})
	w.commit(w.limit)
	if err := w.file.Close(); err != nil {
		w.warn(err)
	}
	if w.dropped != 0 {
		w.node.Logger.Warn().Str("file", w.file.Name()).Uint64("dropped", w.dropped).Msg("the trace lacks events")
	}
}

func (w *traceWriter) appendGap(b []byte) []byte {
	if w.gap.Dropped == 0 {
		return b
	}
	return tracefile.AppendNote(b, tracefile.Note{Gap: &w.gap})
}

// commit writes out, which begins with the gap, wholly or not at all.
func (w *traceWriter) commit(limit int64) bool {
	if w.size+int64(len(w.out)) > limit {
		w.full, w.warned = true, false
		w.warn(errTraceFull)
		w.forget()
		return false
	}
	if _, err := w.file.WriteAt(w.out, w.size); err != nil {
		w.warn(err)
		w.forget()
		_ = w.file.Truncate(w.size) // if not, a reader finds a damaged end
		return false
	}
	w.size, w.gap = w.size+int64(len(w.out)), tracefile.Gap{}
	return true
}

func (w *traceWriter) warn(err error) {
	if !w.warned {
		w.warned = true
		w.node.Logger.Warn().Err(err).Str("file", w.file.Name()).Msg("the trace cannot be written; its events are dropped, and messages go on")
	}
}

func (w *traceWriter) forget() {
	w.world, w.peers, w.spaces = nil, map[*event.Peer]tracefile.Peer{}, map[*event.Space]notedSpace{}
	w.types = map[string]bool{}
}

// noteWorld also gives their ranks to the peers that were met before the group was made.
func (w *traceWriter) noteWorld() {
	world := w.node.World()
	if w.world != nil || world.Group == "" {
		return
	}
	w.world = world
	w.out = tracefile.AppendNote(w.out, tracefile.Note{World: &tracefile.World{ID: clipLabel(world.Group), Rank: world.Rank}})
	for p := range w.peers {
		w.notePeer(p)
	}
}

func (w *traceWriter) notePeer(p *event.Peer) uint64 {
	old := w.peers[p]
	if old.Number != 0 && old.Rank >= 0 {
		return old.Number
	}
	w.numbers++
	note := tracefile.Peer{Number: cmp.Or(old.Number, w.numbers), Name: p.Name, ID: p.ID, Conn: p.Conn, Rank: -1}
	if w.world != nil {
		note.Rank = w.world.PeerRank(p.ID)
	}
	if note != old {
		w.peers[p], w.out = note, tracefile.AppendNote(w.out, tracefile.Note{Peer: &note})
	}
	return note.Number
}

func (w *traceWriter) noteSpace(s *event.Space) uint64 {
	w.numbers++
	old, l := w.spaces[s], s.Labels()
	now := notedSpace{number: cmp.Or(old.number, w.numbers), labels: l, name: clipLabel(l.GroupName())}
	if now == old {
		return now.number
	}
	note := tracefile.Space{Number: now.number, Name: clipLabel(s.Name), Internal: l.Internal}
	if l.Group != "" {
		note.Group = &tracefile.Group{ID: clipLabel(l.Group), World: clipLabel(l.World), Name: now.name, Rank: l.Rank}
		if l.Size >= 0 && max(l.Size, len(l.WorldRanks)) <= tracefile.MaxMembers && !slices.ContainsFunc(l.WorldRanks, func(rank int) bool { return rank < -1 }) {
			note.Group.Size, note.Group.WorldRanks = l.Size, l.WorldRanks
		}
	}
	w.spaces[s], w.out = now, tracefile.AppendNote(w.out, tracefile.Note{Space: &note})
	return now.number
}

// noteDatatypes has to ask, since no event tells of them. It takes a hundredth of the time at most.
func (w *traceWriter) noteDatatypes() {
	began := time.Now()
	for _, t := range w.datatypes() {
		if name := clipLabel(t.Name); !w.types[name] && len(w.types) < maxDatatypes {
			note := tracefile.Datatype{Name: name, TypeMap: t.TypeMap[:min(len(t.TypeMap), maxTypeMapBytes)]}
			w.types[name], w.out = true, tracefile.AppendNote(w.out, tracefile.Note{Datatype: &note})
		}
	}
	w.nextLook = began.Add(100 * time.Since(began))
}

func clipLabel(text string) string { return text[:min(len(text), maxLabelBytes)] }
