package spindle

import "github.com/spindle-go/spindle/actors"

// Event is a change in a connection's state. Each connection has exactly one
// [Connected], and then exactly one [Closed] or [Lost].
//
// Events go to [Node.Subscribe], and as values to the EventStream of
// [Node.System]. They are delivered in order and one at a time, apart from the
// connections: a subscriber may block or close a connection, and delays only
// later events. While 65,536 are waiting, new connections have none.
type Event interface{ event() }

// Connected says that a handshake has succeeded, on either side.
type Connected struct{ Conn *Conn }

// Closed says that either side closed the connection in order, or that this side
// aborted it.
type Closed struct{ Conn *Conn }

// Lost says that the connection ended in any other way, and Err says which.
type Lost struct {
	Conn *Conn
	Err  error
}

func (Connected) event() {}
func (Closed) event()    {}
func (Lost) event()      {}

// Subscribe calls f with this node's later events, until unsubscribe is called;
// a call of f may then still be under way. A panic in f is logged.
func (n *Node) Subscribe(f func(Event)) (unsubscribe func()) {
	if f == nil {
		panic("spindle: Subscribe with a nil function")
	}
	return n.control.Subscribe(func(e actors.Event) { f(wrapEvent(e)) })
}

func (n *Node) publish(e actors.Event) { n.System().EventStream.Publish(wrapEvent(e)) }

func wrapEvent(e actors.Event) Event {
	conn := (*Conn)(e.Conn.Engine().Lane())
	switch e.Kind {
	case actors.Connected:
		return Connected{conn}
	case actors.Closed:
		return Closed{conn}
	default:
		return Lost{conn, e.Err}
	}
}
