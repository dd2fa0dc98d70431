package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
)

// The timeouts are far enough apart that a fault is clearly harmless, clearly
// covered by Reconnect, or clearly fatal.
const (
	peerTimeout      = time.Second
	handshakeTimeout = 3 * time.Second
	reconnectTime    = 10 * time.Second
	closeTimeout     = 30 * time.Second
)

const (
	tightBudget = 256 << 10
	roomyBudget = 64 << 20
)

// world is one seed: its nodes and connections, and all that has happened.
type world struct {
	history
	rand   *rand.Rand
	mood   mood
	life   context.Context
	nodes  []*node
	links  []*link
	spaces []string
	faults faults
	lastID spindle.Tag
	counts counts
	// drained is when everything that could be received had been.
	drained     tick
	emptyRounds int
}

// mood makes seeds differ in kind: one with everything in it hides the bugs that
// need a long run of the same thing.
type mood struct {
	impatience int // the percentage of blocking calls whose context may end
	haste      int // the percentage of steps that the next follows at once
	classes    int // of tags
}

type node struct {
	*spindle.Node
	name     string
	config   spindle.Config
	eager    int
	listener *spindle.Listener
	ends     []*end
	handlers []*handler
	closed   tick
	// everHandled includes the handlers that have been removed.
	everHandled []*handler
	events      map[*spindle.Conn][]spindle.Event
}

func (n *node) tight() bool { return min(n.config.ConnBudget, n.config.NodeBudget) < roomyBudget }

// link is a connection, as the model sees it.
type link struct {
	ends   [2]*end
	unmade bool // declared, and not known to be made
	heals  bool // both sides have Reconnect
	struck bool // by a fault that may have broken it
	// From shaky on its calls may say ErrPeerLost, and from lossy on accepted
	// messages may be missing.
	shaky, lossy tick
}

func (l *link) doom(now tick) {
	l.shaky.mark(now)
	l.lossy.mark(now)
}

// open reports whether neither side has been told to end, nor knows of an end.
func (l *link) open() bool {
	a, b := l.ends[0], l.ends[1]
	return a.closed == 0 && b.closed == 0 && a.conn.Err() == nil && b.conn.Err() == nil
}

// end is one side of a link.
type end struct {
	name    string
	link    *link
	node    *node
	peer    *end
	conn    *spindle.Conn
	passive bool // declared without an address
	// closed is when the first Close, Shutdown or Abort began, and shut when one
	// had returned.
	closed, shut tick
	closedAt     time.Time
	// confirmed is when the last Flush or Close began that returned nil.
	confirmed tick
}

func (e *end) String() string { return e.name }

func (e *end) in(space string) *spindle.Conn { return e.node.Space(space).On(e.conn) }

func (w *world) chance(percent int) bool { return w.rand.IntN(100) < percent }

func pick[T any](w *world, from ...T) T { return from[w.rand.IntN(len(from))] }

// open draws the settings, and starts the nodes. Most share one actor system,
// because making one costs as much as a whole seed.
func (w *world) open(system *actor.ActorSystem) {
	w.mood = mood{impatience: pick(w, 0, 15, 50), haste: pick(w, 0, 30, 80), classes: pick(w, 1, 3, 8)}
	w.spaces = []string{"", "jobs", "logs"}[:pick(w, 1, 1, 2, 3)]
	w.logf("%+v, spaces %q", w.mood, w.spaces)
	if w.chance(2) {
		system = nil
	}
	reconnect := pick(w, 0, 60, 100, 100)
	for _, name := range []string{"a", "b", "c"}[:pick(w, 2, 2, 3)] {
		n := &node{name: name, eager: pick(w, 1, 64, 256, 1<<10, 16<<10), events: map[*spindle.Conn][]spindle.Event{}}
		plugin := w.faults.plugin(w, n)
		pluginName := plugin.Info().Name
		logger := zerolog.New(logWriter{w}).Level(zerolog.WarnLevel)
		n.config = spindle.Config{
			Name: name, IgnoreEnv: true, Poll: spindle.PollSleep, Logger: &logger, System: system,
			Instances: []plugins.Plugin{plugin}, Plugins: []string{pluginName}, EagerLimits: map[string]int{pluginName: n.eager},
			PeerTimeout: peerTimeout, HandshakeTimeout: handshakeTimeout, CloseTimeout: closeTimeout,
			ConnBudget: pick(w, tightBudget, roomyBudget), NodeBudget: pick(w, tightBudget, 4*roomyBudget, 4*roomyBudget),
			ReplyQueue: pick(w, 4<<10, 64<<10), MaxAlloc: pick(w, 2<<10, maxSize, maxSize, maxSize, maxSize),
		}
		if w.chance(reconnect) {
			n.config.Reconnect = reconnectTime
		}
		w.logf("node %s: eager limit %d, budgets %d and %d, ReplyQueue %d, MaxAlloc %d, Reconnect %v",
			name, n.eager, n.config.ConnBudget, n.config.NodeBudget, n.config.ReplyQueue, n.config.MaxAlloc, n.config.Reconnect)
		var err error
		if n.Node, err = spindle.Open(n.config); err != nil {
			w.failf("set-up: %v", err)
			return
		}
		w.nodes = append(w.nodes, n)
		n.Subscribe(func(e spindle.Event) { w.report(func() { w.noteEvent(n, e) }) })
		if n.listener, err = n.Listen(pluginName + "://" + name); err != nil {
			w.failf("set-up: %v", err)
			return
		}
	}
	for i, a := range w.nodes {
		for _, b := range w.nodes[:i] {
			if w.chance(35) {
				w.declare(a, b)
			} else if len(w.links) == 0 || w.chance(70) {
				w.dial(a, b)
			}
		}
	}
}

func (w *world) dial(a, b *node) {
	if w.chance(50) {
		a, b = b, a
	}
	ctx, cancel := context.WithTimeout(w.life, 2*handshakeTimeout)
	defer cancel()
	dialled, err := a.Dial(ctx, b.listener.Addr())
	if err != nil {
		w.failf("errors: %s could not dial %s: %v", a.name, b.name, err)
		return
	}
	accepted, err := b.listener.Accept(ctx)
	if err != nil {
		w.failf("errors: %s could not accept from %s: %v", b.name, a.name, err)
		return
	}
	w.logf("%v is dialled", w.join(a, dialled, b, accepted).ends[0])
	w.counts[countDialled]++
}

// declare has both sides declare, so that they may both start to make it at once.
func (w *world) declare(a, b *node) {
	if w.chance(50) {
		a, b = b, a
	}
	back := pick(w, "", a.listener.Addr(), a.listener.Addr())
	first, errFirst := a.Declare(b.name, b.listener.Addr())
	second, errSecond := b.Declare(a.name, back)
	if errFirst != nil || errSecond != nil {
		w.failf("errors: %s and %s could not declare: %v, %v", a.name, b.name, errFirst, errSecond)
		return
	}
	l := w.join(a, first, b, second)
	l.unmade, l.ends[1].passive = true, back == ""
	w.logf("%v is declared, and back with the address %q", l.ends[0], back)
	w.counts[countDeclared]++
}

func (w *world) join(a *node, ofA *spindle.Conn, b *node, ofB *spindle.Conn) *link {
	l := &link{heals: a.config.Reconnect > 0 && b.config.Reconnect > 0}
	x := &end{name: fmt.Sprintf("%s>%s/%d", a.name, b.name, len(w.links)), link: l, node: a, conn: ofA}
	y := &end{name: fmt.Sprintf("%s>%s/%d", b.name, a.name, len(w.links)), link: l, node: b, conn: ofB}
	l.ends, x.peer, y.peer = [2]*end{x, y}, y, x
	a.ends, b.ends = append(a.ends, x), append(b.ends, y)
	w.links = append(w.links, l)
	return l
}

func (n *node) endOf(c *spindle.Conn) *end {
	for _, e := range n.ends {
		if e.conn == c {
			return e
		}
	}
	return nil
}

func (w *world) noteEvent(n *node, event spindle.Event) {
	var conn *spindle.Conn
	var err error
	switch e := event.(type) {
	case spindle.Connected:
		conn = e.Conn
	case spindle.Closed:
		conn = e.Conn
	case spindle.Lost:
		conn, err = e.Conn, e.Err
	default:
		return
	}
	n.events[conn] = append(n.events[conn], event)
	w.logf("    %T on %v: %v", event, n.endOf(conn), err)
}

// logWriter puts the nodes' logs in the history. They log an error only for a
// panic or the like.
type logWriter struct{ w *world }

func (l logWriter) Write(p []byte) (int, error) {
	text := strings.TrimSpace(string(p))
	l.w.report(func() {
		if l.w.logf("    log: %s", text); strings.HasPrefix(text, `{"level":"error"`) {
			l.w.failf("errors: a node logged %s", text)
		}
	})
	return len(p), nil
}
