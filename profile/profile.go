// Package profile defines traffic profiles, and reads and writes them in the format of
// Open MPI's monitoring. A spindle.Node counts them, and package observe draws them.
//
// A profile has what one process has sent or asked for, so no message is in two of them.
// Names are a program's own, or its peers': treat them as text.
package profile

import (
	"cmp"
	"math/bits"
	"strconv"
	"strings"
	"time"
)

// Version is that of the files that Write makes.
const Version = 1

// NoRank is the rank of a process that has none in the profile's world.
const NoRank = -1

// Others is the name of the peer, and of the group, that stands for those beyond a node's limits.
const Others = "(others)"

// Profile is one process's traffic in one phase.
type Profile struct {
	Header
	// Peers are in the order of [Peer.Compare].
	Peers  []Traffic `json:"peers,omitempty"`
	Groups []Group   `json:"groups,omitempty"`
}

// Header says whose a profile is. Of a file of Open MPI's, only Rank is known.
type Header struct {
	// Level is 1 if External includes the library's own messages, and 2 if Internal has them.
	Level int `json:"level"`
	// Name and ID are the node's.
	Name string `json:"name"`
	ID   string `json:"id"`
	// World is the ID of the group that all ranks refer to, and Rank is the process's own.
	World string `json:"world,omitempty"`
	Rank  int    `json:"rank"`
	// Phase counts the resets before this one.
	Phase int `json:"phase"`
	// Start is when the phase began, and End when it was read.
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}

// Self is the process as the rows of its file have it.
func (h *Header) Self() Peer {
	if h.Rank != NoRank {
		return Peer{Rank: h.Rank}
	}
	return Peer{Rank: NoRank, Name: h.Name}
}

// Peer is a process. It has a Name only if it has NoRank.
type Peer struct {
	Rank int    `json:"rank"`
	Name string `json:"name,omitempty"`
}

// String returns the rank or the name, which is quoted unless it is a plain word.
func (p Peer) String() string {
	switch {
	case p.Rank != NoRank:
		return strconv.Itoa(p.Rank)
	case p.Name == Others || isWord(p.Name):
		return p.Name
	}
	// A comma would part it in a list of members.
	return strings.ReplaceAll(strconv.Quote(p.Name), ",", `\x2c`)
}

// isWord reports whether name begins with a letter, and has nothing that needs quoting.
func isWord(name string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return name != "" && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+"0123456789-_.:/@[]") == ""
}

// Compare puts ranks in order, and then names.
func (p Peer) Compare(q Peer) int {
	return cmp.Or(cmp.Compare(uint(p.Rank), uint(q.Rank)), strings.Compare(p.Name, q.Name))
}

// Count is an amount of traffic.
type Count struct {
	Messages uint64 `json:"messages"`
	Bytes    uint64 `json:"bytes"`
}

// Add adds d to c.
func (c *Count) Add(d Count) {
	c.Messages += d.Messages
	c.Bytes += d.Bytes
}

// Bins is the length of a Histogram.
const Bins = 66

// Histogram counts messages by size: bin 0 the empty ones, and bin k those from 2^(k-1) bytes
// to less than 2^k.
type Histogram [Bins]uint64

// Bin returns the bin of a size.
func Bin(size uint64) int { return bits.Len64(size) }

// Add adds other to h.
func (h *Histogram) Add(other *Histogram) {
	for bin, n := range other {
		h[bin] += n
	}
}

// Kind is a kind of traffic. Its value is the letter of its rows.
type Kind string

// The kinds, which Traffic describes.
const (
	External   Kind = "E"
	Internal   Kind = "I"
	Sent       Kind = "S"
	Fetched    Kind = "R"
	Collective Kind = "C"
)

// Kinds lists them in the order of a file.
func Kinds() []Kind { return []Kind{External, Internal, Sent, Fetched, Collective} }

// Word returns the name of the constant in lower case.
func (k Kind) Word() string {
	return map[Kind]string{External: "external", Internal: "internal", Sent: "sent", Fetched: "fetched", Collective: "collective"}[k]
}

// Traffic is that with one peer.
type Traffic struct {
	Peer Peer `json:"peer"`
	// External are the program's messages to it, and Internal the library's own, such as the
	// steps of a collective.
	External Count `json:"external,omitzero"`
	Internal Count `json:"internal,omitzero"`
	// Open MPI's files have one histogram for both: ExternalSizes, unless External is zero.
	ExternalSizes Histogram `json:"external_sizes,omitzero"`
	InternalSizes Histogram `json:"internal_sizes,omitzero"`
	// Sent has every one-sided operation on its windows, with the bytes that went there, and
	// Fetched those that brought bytes back. So a get is in both, with no bytes in Sent.
	Sent    Count `json:"sent,omitzero"`
	Fetched Count `json:"fetched,omitzero"`
	// Collective is its share of the Groups' totals. That is what the calls mean: the messages
	// that carry them out are in Internal.
	Collective Count `json:"collective,omitzero"`
}

// Of returns the field for a kind, or nil for an unknown one.
func (t *Traffic) Of(k Kind) *Count {
	switch k {
	case External:
		return &t.External
	case Internal:
		return &t.Internal
	case Sent:
		return &t.Sent
	case Fetched:
		return &t.Fetched
	case Collective:
		return &t.Collective
	}
	return nil
}

// Sizes returns the histogram for a kind, or nil if it has none.
func (t *Traffic) Sizes(k Kind) *Histogram {
	switch k {
	case External:
		return &t.ExternalSizes
	case Internal:
		return &t.InternalSizes
	}
	return nil
}

// Add adds other's counts to t.
func (t *Traffic) Add(other *Traffic) {
	for _, k := range Kinds() {
		t.Of(k).Add(*other.Of(k))
	}
	t.ExternalSizes.Add(&other.ExternalSizes)
	t.InternalSizes.Add(&other.InternalSizes)
}

// Group has a group's collectives. Messages counts calls, and Bytes the size of each, times
// the number of other members.
type Group struct {
	Name    string `json:"name"`
	Members []Peer `json:"members"`
	// OneToAll has Bcast and Scatter, and AllToOne Reduce and Gather, at their root only.
	OneToAll Count `json:"one_to_all,omitzero"`
	AllToOne Count `json:"all_to_one,omitzero"`
	// AllToAll has those without a root.
	AllToAll Count `json:"all_to_all,omitzero"`
}
