// Package event is what the engine reports while it is observed, and what hooks,
// profiles and traces are made of.
//
// An Event is lent for one call, under the engine's lock. The numbers of the kinds
// up to Custom are public, as the root package's HookKind, and never change.
package event

// Kind says what has happened.
type Kind uint8

// The root package documents the kinds up to Custom, which hooks can watch.
const (
	Activate Kind = iota + 1
	MatchUnexpected
	InsertPosted
	RemovePosted
	TransferBegin
	TransferContinue
	TransferEnd
	Complete
	Notify
	Arrived
	InsertUnexpected
	RemoveUnexpected
	MatchPosted
	SearchPostedBegin
	SearchPostedEnd
	SearchUnexpectedBegin
	SearchUnexpectedEnd
	Custom

	// Left says that a send's message, or its announcement, has gone to the link.
	Left
	// WaitBegin and WaitEnd enclose the time that a goroutine is blocked. They describe the
	// first request that it waits for.
	WaitBegin
	WaitEnd
	// Access is a one-sided operation, at its start. Len bytes go to the peer, and Fetched
	// come back.
	Access
	// CollectiveBegin and CollectiveEnd enclose a collective in Space. Text is its name,
	// and Len the bytes of its vector or of one rank's block.
	CollectiveBegin
	CollectiveEnd
	// Labelled says that Space has got its labels.
	Labelled
)

// Op is what a request does.
type Op uint8

// The operations. Events of a message that no request has yet have OpRecv.
const (
	OpNone Op = iota
	OpSend
	OpRecv
	OpProbe
	OpFlush
	OpAccess
)

// String returns the word that the tools use.
func (op Op) String() string {
	if names := [...]string{"none", "send", "recv", "probe", "flush", "access"}; int(op) < len(names) {
		return names[op]
	}
	return "unknown"
}

// Event is one step. Peer and Space may be kept, and compared as pointers.
type Event struct {
	Kind Kind
	Op   Op
	// Failed, on Complete, Notify and CollectiveEnd, says that it ended with an error. A
	// truncated receive has not failed. On RemoveUnexpected it says that nobody got the message.
	Failed bool
	// Time is in nanoseconds since 1970. It follows the monotonic clock from the node's start.
	Time int64
	// Request and Message number those of the node from 1; 0 if the event has none.
	Request, Message uint64
	// Seq, on Left and Arrived, counts the connection's messages in that direction from 1. The
	// two ends agree if both have been observed from the start.
	Seq uint64
	// Peer is nil for a receive from any connection that is not matched yet.
	Peer  *Peer
	Space *Space
	// Ignore has the wildcard bits of a receive that is not matched yet.
	Tag, Ignore uint64
	// Len is that of the message, or the room of a receive that is not matched yet.
	Len     int
	Fetched int
	// Root is that of a collective, or -1.
	Root int
	Text string
}

// Sink takes events, one at a time and under the engine's lock. It must not wait, call the
// engine or a function of Labels, or keep the pointer.
type Sink interface {
	Record(*Event)
	// Wants does not change. Record may get more, which others want.
	Wants() Set
}

// Set has a bit for each kind of event.
type Set uint64

// Incoming asks for the events of receives, probes and arriving messages too.
// Without it those keep their fast paths.
const Incoming Set = 1

// SetOf returns the set of those kinds.
func SetOf(kinds ...Kind) (s Set) {
	for _, k := range kinds {
		s |= 1 << k
	}
	return s
}

// Has reports whether k is in the set.
func (s Set) Has(k Kind) bool { return s>>k&1 != 0 }

// Peer is the other end of a connection. It never changes: a declared connection gets
// another when it is made.
type Peer struct {
	// Name and ID are its node's.
	Name, ID string
	// Conn is the same at both ends, and differs for each connection. It is empty before the
	// connection is made, and with a dialler from a release that gives none.
	Conn string
}
