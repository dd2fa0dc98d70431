// Package tracefile is the format of the file in which one node records its trace, as
// docs/traces.md describes it.
//
// A file is a preamble and then blocks, each with its length and checksum, so any prefix of
// one is readable. Times are nanoseconds from the node's Start. The reader trusts no length.
package tracefile

import (
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
)

const (
	// Version follows the magic. It changes only if older readers would misread a file.
	Version = 1
	// Suffix ends the name of every trace file.
	Suffix = ".sptrace"
	// MaxMembers is the size of the largest group that a file can describe.
	MaxMembers = 1 << 16

	magic         = "spindle trace\n"
	preambleBytes = len(magic) + 2
	headBytes     = 9 // of a block: its type, length and checksum
	maxBlockBytes = 8 << 20
	maxTime       = 1 << 58 // nine years

	noteBlock   = 'N'
	eventsBlock = 'E'
)

// Note is a block that says something other than events. Readers ignore fields that they
// do not know.
type Note struct {
	// Node is in the first block, and in no other.
	Node *Node `json:"node,omitempty"`
	// World, and a Peer or Space with an earlier one's Number, replace what was said before.
	World    *World    `json:"world,omitempty"`
	Peer     *Peer     `json:"peer,omitempty"`
	Space    *Space    `json:"space,omitempty"`
	Gap      *Gap      `json:"gap,omitempty"`
	Datatype *Datatype `json:"datatype,omitempty"`
	// Closed is in the last block of a node that has closed, and says when.
	Closed *int64 `json:"closed,omitempty"`
}

// Node is the one that writes the file.
type Node struct {
	Name    string `json:"name"`
	ID      string `json:"id"`
	Host    string `json:"host"`
	Program string `json:"program"`
	PID     int    `json:"pid"`
	// Process is the same for the nodes of one process, and Job for those of one `spindle run`.
	Process string `json:"process"`
	Job     string `json:"job,omitempty"`
	// Start is in nanoseconds since 1970, by the host's wall clock.
	Start int64 `json:"start"`
	// Clock is the same for nodes that share a monotonic clock. Boot is the wall clock's time
	// of that one's zero, so it differs between them only if the wall clock has been set.
	Clock string `json:"clock"`
	Boot  int64  `json:"boot,omitzero"`
}

// World is the node's first group.
type World struct {
	ID   string `json:"id"`
	Rank int    `json:"rank"`
}

// Peer is the other end of a connection.
type Peer struct {
	Number uint64 `json:"number"`
	Name   string `json:"name"`
	ID     string `json:"id"`
	// Conn is the same at both ends, or empty.
	Conn string `json:"conn"`
	// Rank is that in the writer's World, or -1.
	Rank int `json:"rank"`
}

// Space is a matching space.
type Space struct {
	Number   uint64 `json:"number"`
	Name     string `json:"name"`
	Internal bool   `json:"internal,omitzero"`
	Group    *Group `json:"group,omitempty"`
}

// Group is the one that a space belongs to.
type Group struct {
	ID    string `json:"id"`
	World string `json:"world"`
	Name  string `json:"name"`
	Size  int    `json:"size"`
	// Rank is the writer's, or -1. WorldRanks is empty where they equal the ranks.
	Rank       int   `json:"rank"`
	WorldRanks []int `json:"world_ranks,omitempty"`
}

// Datatype is a layout that the node has sent or received with.
type Datatype struct {
	Name    string `json:"name"`
	TypeMap string `json:"type_map"`
}

// Gap stands for events that were dropped.
type Gap struct {
	Start   int64  `json:"start"`
	End     int64  `json:"end"`
	Dropped uint64 `json:"dropped"`
}

// Add extends the gap by a later one. Either may be empty.
func (g *Gap) Add(later Gap) {
	if later.Dropped == 0 {
		return
	}
	if g.Dropped == 0 {
		g.Start = later.Start
	}
	g.End, g.Dropped = later.End, g.Dropped+later.Dropped
}

// AppendStart appends what a file begins with.
func AppendStart(b []byte, n Node) []byte {
	b = binary.LittleEndian.AppendUint16(append(b, magic...), Version)
	return AppendNote(b, Note{Node: &n})
}

// AppendNote appends a block.
func AppendNote(b []byte, n Note) []byte {
	body, _ := json.Marshal(n) // strings and integers cannot fail
	return appendBlock(b, noteBlock, body)
}

func appendBlock(b []byte, kind byte, parts ...[]byte) []byte {
	length, sum := 0, uint32(0)
	for _, p := range parts {
		length, sum = length+len(p), crc32.Update(sum, crc32.IEEETable, p)
	}
	b = binary.LittleEndian.AppendUint32(append(b, kind), uint32(length))
	b = binary.LittleEndian.AppendUint32(b, sum)
	for _, p := range parts {
		b = append(b, p...)
	}
	return b
}
