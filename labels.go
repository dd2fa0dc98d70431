package spindle

import (
	"context"
	"slices"

	"github.com/spindle-go/spindle/internal/engine"
	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/snapshot"
)

// Labels tell the tools what a space is for. Package group labels its own, and a library
// that has ranks or collectives of its own can do the same. Any function may be nil. They
// are called on the tools' goroutines, also after the space is closed, and only Gather
// may wait.
type Labels struct {
	// Internal says that the space's messages are the library's own, not the program's.
	Internal bool
	// Group is the same at all members of the group that the space belongs to, and World
	// is the Group of the one that it descends from. A process's own world is the first
	// group that is its own World and has it as a member.
	Group, World string
	// Rank is this process's among Size members, or negative.
	Rank, Size int
	// WorldRanks has each member's rank in World, or is nil if they are the same.
	WorldRanks []int
	// Name returns what people call the group.
	Name func() string
	// RankOf returns the rank of the node with that [Node.ID], or a negative number.
	RankOf func(nodeID string) int
	// Gone returns the ranks that have died or left.
	Gone func() []int
	// Collective returns the one that runs in the space, or nil.
	Collective func() *snapshot.Collective
	// Describe says what a message with that tag is.
	Describe func(tag uint64) string
	// Gather returns a snapshot of each member, until ctx ends.
	Gather func(ctx context.Context) []snapshot.Process
}

// Label replaces the labels of one of the node's spaces. It panics if s is of another node.
func (n *Node) Label(s *Space, l Labels) {
	if s.engine().Engine() != n.engine {
		panic("spindle: Node.Label: the space belongs to another node")
	}
	if l.WorldRanks = slices.Clone(l.WorldRanks); l.Rank < 0 || l.Group == "" {
		l.Rank = snapshot.NoRank
	}
	n.inspect.Label(s.engine(), (*event.Labels)(&l))
}

// Datatype is a message's layout as the tools show it. A *datatype.Layout is one.
type Datatype interface {
	// String is a short name.
	String() string
	// TypeMap lists the values and their offsets.
	TypeMap() string
}

// LabelSends says that messages with that tag and size are sent with a datatype. Call it
// before each such send: a space remembers only the last few dozen.
func (s *Space) LabelSends(tag Tag, size int, t Datatype) {
	s.engine().NoteDatatype(engine.Typed{Sent: true, Tag: uint64(tag), Size: size, Type: t})
}

// LabelRecvs is LabelSends for receives that match m, and have room for size bytes.
func (s *Space) LabelRecvs(m Match, size int, t Datatype) {
	s.engine().NoteDatatype(engine.Typed{Tag: uint64(m.Tag), Size: size, Type: t})
}

// Space returns the space in which c sends and receives.
func (c *Conn) Space() *Space { return (*Space)(c.lane().Space()) }

// Observed reports whether a hook, a profile or a trace takes the node's events. Asking is
// nearly free, and spares the making of an event that nobody wants.
func (s *Space) Observed() bool { return s.engine().Observed() }

// BeginCollective tells profiles and traces that a collective runs in the space, until
// EndCollective. name is that of package group's call, such as "Bcast". root is negative
// if it has none, and size is the bytes of its vector or of one rank's block.
func (s *Space) BeginCollective(name string, root, size int) {
	s.engine().Emit(nil, event.Event{Kind: event.CollectiveBegin, Text: name, Root: max(root, snapshot.NoRank), Len: size})
}

// EndCollective ends what BeginCollective began, with the call's error.
func (s *Space) EndCollective(err error) {
	s.engine().Emit(nil, event.Event{Kind: event.CollectiveEnd, Failed: err != nil})
}
