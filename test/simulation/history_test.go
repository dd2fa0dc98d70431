package simulation

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spindle-go/spindle"
)

// A tick is a moment on a counter that every goroutine advances. If one thing
// has a lower tick than another, it happened first. Zero is "not yet".
type tick int64

// before reports whether t has happened, and did so before u.
func (t tick) before(u tick) bool { return t != 0 && t < u }

// mark keeps the earliest of the moments that it is given.
func (t *tick) mark(now tick) {
	if *t == 0 || now < *t {
		*t = now
	}
}

type kind int

const (
	kindSend kind = iota
	kindRecv
	kindHandled // one run of a handler
	kindProbe
	kindFlush
	kindClose
	kindCloseNode
	kindSuspend
	kindResume
)

// call is one use of the API. A send also stands for its message.
type call struct {
	kind  kind
	name  string
	node  *node
	end   *end // nil if it is node-wide
	space string

	tag   spindle.Tag   // of a send
	match spindle.Match // of a receive, probe or handler
	size  int           // of the message or the buffer; -1 if the library allocates
	buf   []byte

	sync    bool // completes only when matched
	instant bool // never waits, and may say ErrWouldBlock

	began tick
	// placed is when it had surely taken its place in a queue, and waiting when
	// it was last seen unfinished.
	placed, waiting, ended tick
	// gone is when a failed send had surely left no trace at the peer.
	gone tick

	ctx     context.Context
	cancel  context.CancelFunc
	request *spindle.Request
	watched bool // a goroutine waits for the request
	// asked says that Cancel was called, and undone that it was true.
	asked, undone bool

	outcome
	taker *call // the receive or handler that was matched to a send's message
}

// outcome is what a call returned.
type outcome struct {
	status  spindle.Status
	err     error
	ctxErr  error // of its context, when it returned
	garbled bool  // the bytes received were not those sent
}

func (c *call) accepted() bool { return c.kind == kindSend && c.ended != 0 && c.err == nil }

func (c *call) matches(tag spindle.Tag) bool { return (tag^c.match.Tag)&^c.match.Ignore == 0 }

// wants reports whether the receive, probe or handler c could match message m.
func (c *call) wants(m *call) bool {
	to := m.end.peer
	return c.node == to.node && (c.end == nil || c.end == to) && c.space == m.space && c.matches(m.tag)
}

// precedes reports whether c surely came before d in the queue that they share.
func (c *call) precedes(d *call) bool { return c.placed.before(d.began) }

func (c *call) String() string {
	where := c.node.name
	if c.end != nil {
		where = c.end.String()
	}
	s := fmt.Sprintf("#%d %s on %s", c.began, c.name, where)
	switch c.kind {
	case kindSend:
		s += fmt.Sprintf(" in %q: tag %#x, %d B", c.space, c.tag, c.size)
	case kindRecv, kindHandled, kindProbe:
		s += fmt.Sprintf(" in %q: tag %#x under mask %#x, %d B", c.space, c.match.Tag, ^c.match.Ignore, c.size)
	}
	return s
}

// A tag names its message, so that even an empty or truncated one is known.
// Receives mostly select by the class.
const (
	classMask spindle.Tag = 7
	replyBit  spindle.Tag = 8
	idShift               = 8
)

const maxSize = 320 << 10

var noise = func() []byte {
	b := make([]byte, maxSize+1<<16)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it never fails
	return b
}()

// payload returns the first n bytes of the message with that tag. They are shared.
func payload(tag spindle.Tag, n int) []byte {
	return noise[tag*0x9e3779b97f4a7c15>>48:][:n]
}

func intact(tag spindle.Tag, data []byte) bool {
	return len(data) <= maxSize && bytes.Equal(data, payload(tag, len(data)))
}

// history is the record of one seed. Only the driver touches it, except for now
// and report.
type history struct {
	clock   atomic.Int64
	start   time.Time
	calls   []*call
	pending []*call
	sent    map[spindle.Tag]*call

	lines    []line
	failures []string

	mu      sync.Mutex
	reports []func()
}

// line is formatted only if it is shown, so its arguments must not change.
type line struct {
	at     time.Duration
	format string
	args   []any
}

func (h *history) now() tick { return tick(h.clock.Add(1)) }

// report has the driver run f when the bubble next comes to rest.
func (h *history) report(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reports = append(h.reports, f)
}

func (h *history) takeReports() []func() {
	h.mu.Lock()
	defer h.mu.Unlock()
	reports := h.reports
	h.reports = nil
	return reports
}

func (h *history) logf(format string, args ...any) {
	h.lines = append(h.lines, line{time.Since(h.start), format, args})
}

func (h *history) failf(format string, args ...any) {
	const maxFailures = 8
	if len(h.failures) < maxFailures {
		h.failures = append(h.failures, fmt.Sprintf(format, args...))
	}
}

func (h *history) failed() bool { return len(h.failures) != 0 }

func (h *history) String() string {
	var b strings.Builder
	for _, l := range h.lines {
		fmt.Fprintf(&b, "%12.6f  %s\n", l.at.Seconds(), fmt.Sprintf(l.format, l.args...))
	}
	return b.String()
}
