// Package trace reads what nodes record in the folder SPINDLE_TRACE: it merges their
// files, aligns their clocks, and writes the result for Perfetto.
//
// Every time in a [Trace] is in nanoseconds from its Start, on one clock, and lies between
// 0 and its End. Processes, spaces and groups are referred to by their index in the Trace.
// Names and texts are a program's own, or its peers': treat them as text.
package trace

import (
	"time"

	"github.com/spindle-go/spindle/snapshot"
)

// None stands for an index, a rank or a time that there is not, or that is not known.
const None = -1

// Trace is what the nodes of one run have recorded.
type Trace struct {
	Start time.Time
	End   int64
	// Processes are in the order of their worlds and ranks, then of their starts. A
	// restarted rank has one for each life.
	Processes []Process
	// Messages are in the order of their first known time.
	Messages []Message
	Spaces   []Space
	Groups   []Group
	// Warnings say what could not be read, or has been left out.
	Warnings []string
}

// Process is one node.
type Process struct {
	// Name and ID are the node's.
	Name, ID      string
	Host, Program string
	PID           int
	// World is the first group that it became a member of, and Rank its rank there.
	World, Rank int
	// File is its file's name in the folder. It is empty for a peer that has left none, of
	// which only Name, ID, World and Rank are known.
	File string
	// Start is when it was opened, and End when it was closed. One that has died ends with its
	// record or, if it was blocked then, when a peer's call to it fails or the trace ends.
	Start, End int64
	// Closed says that its file ends in order, and Live that it is still being written.
	Closed, Live bool
	// Offset has been added to its own clock's times, at its Start.
	Offset time.Duration
	// Dropped counts the events that it could not record, and Gaps say when that was.
	Dropped uint64
	Gaps    []Gap
	// States reach from Start to End, but for the Gaps, and do not overlap. They, Calls,
	// Collectives and Events are in the order of their starts.
	States      []Span
	Calls       []Call
	Collectives []Collective
	Events      []Event
	// Datatypes have a Name and a TypeMap. One that was in use for a moment only may be missing.
	Datatypes []snapshot.Datatype
}

// Gap is a time in which a process has dropped its events.
type Gap struct {
	Start, End int64
	Dropped    uint64
}

// Span is a time in one state: snapshot.Running, snapshot.Blocked or snapshot.Library.
type Span struct {
	Start, End int64
	State      snapshot.State
}

// Call is a request, from its start to its completion. Those of a process may overlap.
type Call struct {
	Start, End int64
	// Op is "send", "recv", "probe", "flush" or "access".
	Op    string
	Space int
	// Peer is None for a receive from anyone that has not been matched, and on a declared
	// connection whose node is not known yet.
	Peer int
	// Tag and Size are the message's. For a receive without one they are what was asked for,
	// with the wildcard bits in Ignore. Size of an access is the bytes sent and fetched.
	Tag, Ignore uint64
	Size        int
	// Message is the one that it has sent or received, or None.
	Message int
	// Waited is how long the program was in a wait for it.
	Waited int64
	Failed bool
	// Unfinished says that the record ends, or has a gap, before the call does.
	Unfinished bool
}

// Collective is one process's part in one.
type Collective struct {
	Start, End int64
	Name       string
	Space      int
	// Root is a rank of the space's group, or None. Size is the bytes of the vector, or of
	// one rank's block.
	Root, Size         int
	Failed, Unfinished bool
}

// Event is one that the program has emitted.
type Event struct {
	Time        int64
	Space, Peer int
	Tag         uint64
	Text        string
}

// Message is one that at least one of its ends has recorded.
type Message struct {
	From, To int
	// Sent is when it, or the announcement of a large one, left. Arrived is when the other
	// node noticed it, and Received when a receive completed with it or a handler took it.
	// Those that are not None never decrease.
	Sent, Arrived, Received int64
	// Matched is when it stopped waiting for a receive, or None: Arrived, if one was posted.
	Matched int64
	Space   int
	Tag     uint64
	Size    int
}

// Space is a matching space. The default one has an empty Name.
type Space struct {
	Name string
	// Group is the one that it belongs to, or None.
	Group int
	// Internal says that its messages are the library's own, as a collective's are.
	Internal bool
}

// Group is a group of processes.
type Group struct {
	ID, Name string
	// World is the group that it descends from, or itself.
	World int
	// WorldRanks has each member's rank in World, and Members its latest process or None.
	WorldRanks, Members []int
}
