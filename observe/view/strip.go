package view

import (
	"fmt"
	"slices"
	"sort"

	"github.com/spindle-go/spindle/internal/size"
	"github.com/spindle-go/spindle/observe/trace"
	"github.com/spindle-go/spindle/snapshot"
)

const (
	maxWidth = 4096
	maxRows  = 4096
	// pixelsPerArrow is the least room that each arrow gets: more would hide the states.
	pixelsPerArrow = 4
	// labelPixels is the narrowest span that gets a label, and markPixels the least room
	// between two marks.
	labelPixels = 32
	markPixels  = 6
	// maxLabelledRows is more than a screen holds of rows that are tall enough for text.
	maxLabelledRows = 256
)

// frame is the part of the timeline that the page asks for.
type frame struct {
	from, to           int64
	width, first, rows int
	focus              int
	labels             bool
}

// timeAt is where a pixel begins.
func (f frame) timeAt(pixel int) int64 {
	length, x, width := f.to-f.from, int64(pixel), int64(f.width)
	return f.from + length/width*x + length%width*x/width
}

// strip is a frame's content.
type strip struct {
	From  int64 `json:"from"`
	To    int64 `json:"to"`
	Width int   `json:"width"`
	First int   `json:"first"`
	Rows  []row `json:"rows"`
	// Arrows are all of the frame's Messages if there is room, or else those of the focus,
	// or else none.
	Messages int     `json:"messages"`
	Arrows   []arrow `json:"arrows"`
}

type row struct {
	// Pixels has each pixel's share of each timed state, out of 255.
	Pixels []byte  `json:"pixels"`
	Labels []label `json:"labels"`
	Marks  []mark  `json:"marks"`
}

// label names the call of one span. Name is for where Text does not fit.
type label struct {
	From  int64          `json:"from"`
	To    int64          `json:"to"`
	State snapshot.State `json:"state"`
	Text  string         `json:"text"`
	Name  string         `json:"name"`
}

// mark is an event that the program has emitted.
type mark struct {
	At   int64  `json:"at"`
	Text string `json:"text"`
}

// arrow is a message. One that was never received ends where it arrived.
type arrow struct {
	From       int    `json:"from"`
	To         int    `json:"to"`
	Sent       int64  `json:"sent"`
	Received   int64  `json:"received"`
	Unreceived bool   `json:"unreceived,omitzero"`
	Internal   bool   `json:"internal,omitzero"`
	Text       string `json:"text"`
}

func (r *record) strip(f frame) strip {
	s := strip{From: f.from, To: f.to, Width: f.width, First: f.first, Rows: []row{}}
	for i := f.first; i < len(r.lanes) && len(s.Rows) < f.rows; i++ {
		next := row{Pixels: r.lanes[i].pixels(f), Labels: []label{}, Marks: r.marks(i, f)}
		if f.labels && len(s.Rows) < maxLabelledRows {
			next.Labels = r.labels(i, f)
		}
		s.Rows = append(s.Rows, next)
	}
	s.Arrows, s.Messages = r.arrows(f)
	return s
}

func (l *lane) pixels(f frame) []byte {
	pixels := make([]byte, 0, len(timed)*f.width)
	from, before := f.from, l.until(f.from)
	for x := range f.width {
		to := max(f.timeAt(x+1), from+1) // a pixel may be less than a nanosecond
		after := l.until(to)
		// Rounding the running sum keeps the total at 255.
		var sum, drawn int64
		for k := range timed {
			sum += after[k] - before[k]
			level := (255*sum + (to-from)/2) / (to - from)
			pixels, drawn = append(pixels, byte(level-drawn)), level
		}
		if f.timeAt(x+1) == to {
			from, before = to, after
		}
	}
	return pixels
}

func (r *record) labels(lane int, f frame) []label {
	l, labels := &r.lanes[lane], []label{}
	for x := labelPixels / 2; x < f.width; x += labelPixels / 2 {
		t := f.timeAt(x)
		span, traced := l.traced.at(t)
		if !traced {
			span, _ = l.sampled.at(t)
		}
		seen := len(labels) > 0 && t < labels[len(labels)-1].To
		if seen || span.State == snapshot.Running || span.End-span.Start < max(f.timeAt(labelPixels)-f.from, 1) {
			continue
		}
		var calls []call
		if traced {
			calls = r.traceSight(l.process, t).calls
		} else {
			calls = r.lastingCalls(l, span)
		}
		if len(calls) > 0 {
			labels = append(labels, label{span.Start, span.End, span.State, calls[0].summary, calls[0].name})
		}
	}
	return labels
}

// lastingCalls returns the calls of a span of snapshots, if it is all one wait.
func (r *record) lastingCalls(l *lane, span trace.Span) []call {
	s := r.sampleAt(span.End - 1)
	i := slices.Index(s.seats, l.seat)
	if calls := s.job.Processes[i].Calls; len(calls) == 0 || r.timeOf(s)-int64(calls[0].Blocked+pause) > span.Start {
		return nil
	}
	return r.sampleSight(s, i).calls
}

func (r *record) marks(lane int, f frame) []mark {
	marks := []mark{}
	if r.lanes[lane].process == none {
		return marks
	}
	events := r.index.Processes[r.lanes[lane].process].Events
	for t := f.from; ; {
		events = events[sort.Search(len(events), func(i int) bool { return events[i].Time >= t }):]
		if len(events) == 0 || events[0].Time > f.to {
			return marks
		}
		marks = append(marks, mark{events[0].Time, fmt.Sprintf("event %d: %s", events[0].Tag, events[0].Text)})
		t = events[0].Time + max(f.timeAt(markPixels)-f.from, 1)
	}
}

func (r *record) arrows(f frame) (arrows []arrow, inFrame int) {
	room := max(f.width/pixelsPerArrow, 1)
	var all, own []*trace.Message
	messages := r.index.messagesBy(f.to)
	for i := range messages {
		m := &messages[i]
		if r.index.pairOf[i] == none || m.Sent == trace.None || max(m.Arrived, m.Received) < f.from {
			continue
		}
		if inFrame++; len(all) <= room {
			all = append(all, m)
		}
		if len(own) <= room && (r.ofProcess[m.From] == f.focus || r.ofProcess[m.To] == f.focus) {
			own = append(own, m)
		}
	}
	if len(all) > room {
		all = own
	}
	if len(all) > room {
		all = nil
	}
	arrows = make([]arrow, len(all))
	for i, m := range all {
		text := "the library's own"
		if !r.index.internal(m.Space) {
			text = fmt.Sprintf("tag %d", m.Tag)
		}
		text += ", " + size.Format(m.Size)
		if space := r.index.spaceText(m.Space); space != "" {
			text += ", in " + space
		}
		arrows[i] = arrow{
			From: r.ofProcess[m.From], To: r.ofProcess[m.To], Sent: m.Sent, Received: max(m.Arrived, m.Received),
			Unreceived: m.Received == trace.None, Internal: r.index.internal(m.Space), Text: text,
		}
	}
	return arrows, inFrame
}
