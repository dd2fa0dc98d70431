// Package snapshot defines what a process tells the tools of itself: what it waits
// for, and what waits for it. It holds data only; package observe gathers and explains it.
//
// No snapshot has a payload or a key. Its JSON form carries [Version], and later releases
// only add fields. Names and texts are a program's own, or its peers': treat them as text.
package snapshot

import "time"

// Version is that of the format.
const Version = 1

// NoRank is the rank of a process that is in no group, or not in the one meant.
const NoRank = -1

// State is what a process is doing.
type State string

// The states.
const (
	// Running means that it is blocked in no call.
	Running State = "running"
	// Blocked means that a call waits for a peer.
	Blocked State = "blocked"
	// Library means that it is in a call that is getting on, as in a large transfer.
	Library State = "library"
	// NotStarted means that it has been launched and has not joined its job.
	NotStarted State = "not started"
	// Missing means that it has gone, or does not answer.
	Missing State = "missing"
)

// Process is one node at one moment.
type Process struct {
	Version int       `json:"version"`
	Taken   time.Time `json:"taken"`
	// Name and ID are the node's.
	Name    string `json:"name"`
	ID      string `json:"id,omitempty"`
	Host    string `json:"host,omitempty"`
	Program string `json:"program,omitempty"`
	PID     int    `json:"pid,omitzero"`
	State   State  `json:"state"`
	// Trace is the folder where it records a trace, if it does.
	Trace string `json:"trace,omitempty"`
	// Reason says why it is Missing.
	Reason string `json:"reason,omitempty"`
	// Gone says that it is Missing for good, since it has died or left.
	Gone bool `json:"gone,omitzero"`

	// World is the ID of the first group that it became a member of, which in a job is
	// the job's World. Rank is its rank there.
	World string `json:"world,omitempty"`
	Rank  int    `json:"rank"`

	// Calls are those that block, the oldest first. CallsCut counts those left out.
	Calls    []Call `json:"calls,omitempty"`
	CallsCut int    `json:"calls_cut,omitzero"`
	// Unreceived are the messages that wait for a receive. UnreceivedCut counts those
	// left out.
	Unreceived    []Messages `json:"unreceived,omitempty"`
	UnreceivedCut int        `json:"unreceived_cut,omitzero"`
	// Posted counts the receives that wait for a message, and Handlers the program's own.
	Posted   int `json:"posted,omitzero"`
	Handlers int `json:"handlers,omitzero"`
	// Free counts the program's goroutines that could act without a message coming first.
	Free int `json:"free,omitzero"`
	// Elsewhere counts those among them that are blocked in another node of the process.
	Elsewhere int `json:"elsewhere,omitzero"`
	// GoroutinesCut counts those that were too many to look at. Their calls have no Source.
	GoroutinesCut int `json:"goroutines_cut,omitzero"`

	// These count over all connections that the node has ever had.
	MessagesSent     uint64 `json:"messages_sent,omitzero"`
	BytesSent        uint64 `json:"bytes_sent,omitzero"`
	MessagesReceived uint64 `json:"messages_received,omitzero"`
	BytesReceived    uint64 `json:"bytes_received,omitzero"`
	// BudgetUsed of the node's Budget for unmatched messages is held or lent, in bytes.
	Budget      int          `json:"budget,omitzero"`
	BudgetUsed  int          `json:"budget_used,omitzero"`
	Connections []Connection `json:"connections,omitempty"`
	Groups      []Group      `json:"groups,omitempty"`
	Datatypes   []Datatype   `json:"datatypes,omitempty"`
}

// Peer is another node, as one process knows it.
type Peer struct {
	Name string `json:"name"`
	ID   string `json:"id,omitempty"`
	// Rank is that in the group at hand, and WorldRank that in the process's World.
	Rank      int `json:"rank"`
	WorldRank int `json:"world_rank"`
}

// Place is where messages travel.
type Place struct {
	Space string `json:"space"`
	// Group is the ID of the group that the space belongs to, if any.
	Group string `json:"group,omitempty"`
	// Internal says that the messages are the library's own, as a collective's are.
	Internal bool `json:"internal,omitzero"`
}

// Call is a goroutine that is blocked in Spindle.
type Call struct {
	// ID stays the same from one snapshot to the next for as long as it is the same wait.
	// It is 0 for a call without Waits.
	ID        uint64 `json:"id,omitzero"`
	Goroutine uint64 `json:"goroutine,omitzero"`
	// Function is what the program called, and Source the file and line where it did.
	Function string `json:"function,omitempty"`
	Source   string `json:"source,omitempty"`
	// Background says that the goroutine is the library's, as a server's reader is.
	Background bool `json:"background,omitzero"`
	// Blocked is for how long. Of a call without Waits, only whole minutes are known.
	Blocked time.Duration `json:"blocked_ns"`
	// Deadline is when its context ends, if it has one.
	Deadline time.Time `json:"deadline,omitzero"`
	// Collective is the one that the waits are a step of.
	Collective *Collective `json:"collective,omitempty"`
	// Waits are the requests of which any one ends the call.
	// A call that waits for something else has none, as Accept does.
	Waits []Wait `json:"waits,omitempty"`
	// WaitsCut says that there may be more.
	WaitsCut bool `json:"waits_cut,omitzero"`
}

// Collective is a call that all members of a group make.
type Collective struct {
	Name string `json:"name"`
	// Number counts the group's earlier collectives.
	Number uint64 `json:"number"`
	// Root is a rank of the group, and WorldRoot the same process's in the World. Both are
	// NoRank if the collective has none.
	Root      int `json:"root"`
	WorldRoot int `json:"world_root"`
	// Size is the bytes of the vector, or of one rank's block.
	Size     int    `json:"size"`
	Op       string `json:"op,omitempty"`
	Datatype string `json:"datatype,omitempty"`
}

// Wait is a request that has not completed.
type Wait struct {
	Place
	// Op is "send", "recv", "probe", "flush" or "access".
	Op string `json:"op"`
	// Peer is nil if any will do.
	Peer *Peer `json:"peer,omitempty"`
	// Bits set in Ignore are wildcards.
	Tag    uint64 `json:"tag,string"`
	Ignore uint64 `json:"ignore,string,omitzero"`
	// Size is the bytes to send, or the room to receive into.
	Size     int    `json:"size"`
	Datatype string `json:"datatype,omitempty"`
	// Moving says that it needs no call of the peer's program, as when it is matched.
	Moving bool `json:"moving,omitzero"`
}

// Messages are unreceived ones with the same source, tag and size.
type Messages struct {
	Place
	From  Peer   `json:"from"`
	Tag   uint64 `json:"tag,string"`
	Size  int    `json:"size"`
	Count int    `json:"count"`
	// Datatype is known only to the sender, so package observe fills it in from that one's
	// snapshot. For the library's own messages it says what they are.
	Datatype string `json:"datatype,omitempty"`
}

// Connection is one of the node's that is open, or has unread messages.
type Connection struct {
	// ID is the same at both ends. It is empty until the connection is made.
	ID     string `json:"id,omitempty"`
	Peer   Peer   `json:"peer"`
	Plugin string `json:"plugin,omitempty"`
	// State is "declared", "open", "suspended", "healing", "closing", "closed" or "lost".
	State string `json:"state"`
	// Sent counts the messages that have left whole, and Received those that have arrived
	// whole. Where the two ends differ, a message is on its way.
	MessagesSent     uint64 `json:"messages_sent"`
	BytesSent        uint64 `json:"bytes_sent"`
	MessagesReceived uint64 `json:"messages_received"`
	BytesReceived    uint64 `json:"bytes_received"`
	// Progress rises whenever a transfer or a queued send gets on.
	Progress uint64 `json:"progress"`
	// These are as in spindle.Stats.
	QueuedSends       int `json:"queued_sends,omitzero"`
	QueuedBytes       int `json:"queued_bytes,omitzero"`
	UnmatchedMessages int `json:"unmatched_messages,omitzero"`
	UnmatchedBytes    int `json:"unmatched_bytes,omitzero"`
}

// Group is one that the process has open.
type Group struct {
	// ID is the same at all members, and World is that of the group it descends from.
	ID    string `json:"id"`
	World string `json:"world"`
	Name  string `json:"name"`
	Size  int    `json:"size"`
	Rank  int    `json:"rank"`
	// WorldRanks has each member's rank in World. It is empty where they are the same.
	WorldRanks []int `json:"world_ranks,omitempty"`
	// Gone are the ranks that this process knows to have died or left.
	Gone []int `json:"gone,omitempty"`
}

// Datatype is a layout that the process has lately sent or received with.
type Datatype struct {
	Name    string `json:"name"`
	TypeMap string `json:"type_map"`
	// Sent are the messages that it was lately the type of.
	Sent []Sent `json:"sent,omitempty"`
}

// Sent stands for the messages of one space, tag and size.
type Sent struct {
	Space string `json:"space"`
	Tag   uint64 `json:"tag,string"`
	Size  int    `json:"size"`
}
