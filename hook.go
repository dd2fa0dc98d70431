package spindle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spindle-go/spindle/internal/engine"
	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/internal/inspect"
)

// The errors of hooks. That of a closed node, connection or space is ErrClosed.
var (
	// ErrUnknownKind means that no HookKind has that number or name.
	ErrUnknownKind = errors.New("spindle: unknown kind of event")
	// ErrNilCallback means that a hook was given no function.
	ErrNilCallback = errors.New("spindle: the hook's callback is nil")
	// ErrHookReleased means that Release has been called.
	ErrHookReleased = errors.New("spindle: the hook has been released")
	// ErrHookActive means that the callback cannot be read or replaced until Deactivate.
	ErrHookActive = errors.New("spindle: the hook is active")
)

// HookEvent is one step.
type HookEvent struct {
	Kind HookKind
	Time time.Time
	// Request ties one request's events together, and Message those of one incoming message.
	// Each counts from 1 on a node, and is 0 where there is none. A match has both.
	Request, Message uint64
	// Op is "send", "recv", "probe", "flush" or "access", and "none" in a CustomEvent.
	Op string
	// Conn is the peer's connection as Dial or Accept returns it. It is nil for a receive from
	// any connection until that is matched.
	Conn  *Conn
	Space *Space
	// Rank is the peer's in the group that the space belongs to, or -1.
	Rank int
	// Until a receive is matched, Tag and Ignore are its Match, and Len is its room.
	Tag, Ignore Tag
	Len         int
	// Failed says, in ReqComplete and ReqNotify, that there is an error other than ErrTruncated,
	// and in MsgRemoveUnexpected that the message was withdrawn or discarded.
	Failed bool
	// Text is that of a CustomEvent.
	Text string
}

// Hook watches one kind of event on a node, a connection or some spaces. It starts inactive.
//
// The callbacks of a node run one at a time, in the order of their events, on a goroutine of
// their own and a moment later. So a callback may call the node and may block, which delays only
// other callbacks; it should close the node from another goroutine, since Close waits for it.
// While 65,536 events wait, further ones are dropped and counted. A request that began before
// any hook was active may have no events.
type Hook struct {
	node    *Node
	kind    HookKind
	conn    *Conn
	dropped atomic.Uint64

	mu       sync.Mutex
	spaces   []*engine.Space
	callback func(HookEvent)
	active   *inspect.Hook
	released bool
}

// Hook registers f for one kind of event on all connections, and in all spaces.
func (n *Node) Hook(kind HookKind, f func(HookEvent)) (*Hook, error) {
	return (&Hook{node: n, kind: kind, callback: f}).checked()
}

// HookConn is [Node.Hook] for the events that name one of the node's connections, in any space.
func (n *Node) HookConn(c *Conn, kind HookKind, f func(HookEvent)) (*Hook, error) {
	if c == nil || c.lane().Space().Engine() != n.engine {
		return nil, errors.New("spindle: hook: the connection is not one of this node's")
	}
	return (&Hook{node: n, kind: kind, callback: f, conn: (*Conn)(c.lane().Conn().Lane())}).checked()
}

// HookSpace is [Node.Hook] for one of the node's spaces.
func (n *Node) HookSpace(s *Space, kind HookKind, f func(HookEvent)) (*Hook, error) {
	if s == nil || s.engine().Engine() != n.engine {
		return nil, errForeignSpace
	}
	return (&Hook{node: n, kind: kind, callback: f, spaces: []*engine.Space{s.engine()}}).checked()
}

var errForeignSpace = errors.New("spindle: hook: the space is not one of this node's")

func (h *Hook) checked() (*Hook, error) {
	if _, err := HookKindByID(int(h.kind)); err != nil {
		return nil, err
	}
	if h.callback == nil {
		return nil, ErrNilCallback
	}
	if err := h.usable(); err != nil {
		return nil, err
	}
	return h, nil
}

// usable is called with mu held, or before anybody else has the hook.
func (h *Hook) usable() error {
	switch {
	case h.released:
		return ErrHookReleased
	case h.node.Context().Err() != nil:
		return context.Cause(h.node.Context())
	case h.conn != nil && h.conn.Err() != nil:
		return fmt.Errorf("%w: the hook's connection has ended", ErrClosed)
	case h.spaces != nil && !slices.ContainsFunc(h.spaces, (*engine.Space).Open):
		return fmt.Errorf("%w: the hook's space or group is closed", ErrClosed)
	}
	return nil
}

// Activate starts the callbacks. It is idempotent. While any hook is active, all of the node's
// calls leave their fast paths.
func (h *Hook) Activate() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.usable(); err != nil {
		return err
	}
	h.install()
	return nil
}

func (h *Hook) install() {
	f := h.callback
	next := &inspect.Hook{Kind: event.Kind(h.kind), Spaces: h.spaces, Dropped: &h.dropped, Call: func(d inspect.Delivery) { f(hookEvent(d)) }}
	if h.conn != nil {
		next.Conn = h.conn.lane().Conn()
	}
	h.node.inspect.Swap(h.active, next)
	h.active = next
}

func hookEvent(d inspect.Delivery) HookEvent {
	ev := HookEvent{
		Kind: HookKind(d.Kind), Time: time.Unix(0, d.Time), Request: d.Request, Message: d.Message, Op: d.Op.String(), Space: (*Space)(d.In),
		Rank: -1, Tag: Tag(d.Tag), Ignore: Tag(d.Ignore), Len: d.Len, Failed: d.Failed, Text: d.Text,
	}
	if d.Conn != nil {
		ev.Conn, ev.Rank = (*Conn)(d.Conn.Lane()), d.Space.Labels().PeerRank(d.Peer.ID)
	}
	return ev
}

// Deactivate stops later events; the callbacks of earlier ones still run. It is idempotent, and
// works after the hook's object is closed.
func (h *Hook) Deactivate() error { return h.stop(false) }

// Release deactivates the hook for good.
func (h *Hook) Release() error { return h.stop(true) }

func (h *Hook) stop(release bool) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.released {
		return ErrHookReleased
	}
	if h.released = release; h.active != nil {
		h.node.inspect.Swap(h.active, nil)
		h.active = nil
	}
	return nil
}

// Active reports whether the hook has been activated, and not stopped since.
func (h *Hook) Active() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.active != nil
}

// Callback returns the function of an inactive hook.
func (h *Hook) Callback() (func(HookEvent), error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.idle(); err != nil {
		return nil, err
	}
	return h.callback, nil
}

// SetCallback replaces the function of an inactive hook.
func (h *Hook) SetCallback(f func(HookEvent)) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.idle(); err != nil {
		return err
	}
	if f == nil {
		return ErrNilCallback
	}
	h.callback = f
	return nil
}

func (h *Hook) idle() error {
	if err := h.usable(); err != nil || h.active == nil {
		return err
	}
	return ErrHookActive
}

// Include makes a hook from HookSpace watch another space as well.
func (h *Hook) Include(s *Space) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.released:
		return ErrHookReleased
	case h.spaces == nil:
		return errors.New("spindle: hook: only one from HookSpace can include spaces")
	case s == nil || s.engine().Engine() != h.node.engine:
		return errForeignSpace
	case h.node.Context().Err() != nil:
		return context.Cause(h.node.Context())
	case !s.engine().Open():
		return fmt.Errorf("%w: the space that the hook should include is closed", ErrClosed)
	}
	// The first stays, as the hook's object. A closed one has no more events.
	rest := slices.DeleteFunc(slices.Clone(h.spaces[1:]), func(other *engine.Space) bool { return !other.Open() })
	if h.spaces = slices.Concat(h.spaces[:1], rest, []*engine.Space{s.engine()}); h.active != nil {
		h.install()
	}
	return nil
}

// Kind is what the hook watches for.
func (h *Hook) Kind() HookKind { return h.kind }

// Node is the node that it was registered with.
func (h *Hook) Node() *Node { return h.node }

// Conn is the connection that it watches, or nil.
func (h *Hook) Conn() *Conn { return h.conn }

// Space is the space that it was registered for, or nil.
func (h *Hook) Space() *Space {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.spaces == nil {
		return nil
	}
	return (*Space)(h.spaces[0])
}

// Dropped counts the events that the callback has missed because too many were waiting.
func (h *Hook) Dropped() uint64 { return h.dropped.Load() }

// FlushHooks waits until the callbacks of all earlier events have returned, so none may call it.
// Close does the same, for at most Config.CloseTimeout, and no event follows it.
func (n *Node) FlushHooks(ctx context.Context) error { return n.inspect.FlushHooks(ctx) }

// maxEventText is the longest text of a CustomEvent.
const maxEventText = 1024

// Emit makes a CustomEvent in the default space, for hooks and traces. It keeps the first
// 1,024 bytes of text, and does nothing while nothing observes the node.
func (n *Node) Emit(tag Tag, text string) { (*Space)(n.space).Emit(tag, text) }

// Emit is [Node.Emit] in this space.
func (s *Space) Emit(tag Tag, text string) { s.engine().Emit(nil, customEvent(tag, text)) }

// Emit is [Node.Emit] on this connection, and in its space.
func (c *Conn) Emit(tag Tag, text string) {
	c.lane().Space().Emit(c.lane().Conn(), customEvent(tag, text))
}

func customEvent(tag Tag, text string) event.Event {
	return event.Event{Kind: event.Custom, Tag: uint64(tag), Text: text[:min(len(text), maxEventText)]}
}
