package group

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"sync/atomic"

	"github.com/spindle-go/spindle"
)

const (
	// AnySource is the rank of a receive that takes a message from any member.
	AnySource = -1
	// Undefined is the colour that joins no group, and the rank of a process that is
	// no member.
	Undefined = -2
	// MaxSize is the most members that a group has.
	MaxSize = 1 << 20

	maxRosterID = 128
)

// Group is an ordered set of processes, as one of them has it.
type Group struct {
	mesh *mesh
	id   string
	rank int
	name atomic.Pointer[string]

	// places gives each rank's place in the mesh, and ranks is its inverse. Both are
	// nil in the group that New made, where the two are the same.
	places []int
	ranks  map[int]int
	links  []atomic.Pointer[link] // by rank, made on demand

	direct, collective *spindle.Space

	calls calls
	wild  wildcards
	// broken is the earliest fault of the collectives; it is set under mesh.mu.
	broken atomic.Pointer[fault]
	// ended says why point-to-point calls fail; the same.
	ended  atomic.Pointer[error]
	closed bool      // under mesh.mu
	shrink shrinking // the same
	hooks  []*Hook   // the same: those that may pass on to derived groups
}

// Roster lists the members of a group.
type Roster struct {
	// ID tells the group from every other: all members give the same, and never use it
	// again. It has 1 to 128 bytes.
	ID string
	// Name is for people, in errors and tools.
	Name string
	// Members are in the order of their ranks. All of them listen already.
	Members []spindle.Contact
}

// New makes a group from a roster that each member has been given, and does not wait
// for the others to do so. It connects to the two neighbours in rank, so that a death
// is always seen by somebody.
//
// If node is no member, Rank is Undefined, and only point-to-point calls work. The
// other side then makes a group with the same ID that lists this side.
func New(ctx context.Context, node *spindle.Node, r Roster) (*Group, error) {
	m, err := newMesh(node, r)
	if err != nil {
		return nil, fmt.Errorf("group %q: %w", r.Name, err)
	}
	g := m.newGroup(m.id, r.Name, nil)
	if err := m.start(ctx); err != nil {
		_ = g.Close() // it cannot fail
		return nil, fmt.Errorf("group %q: %w", r.Name, err)
	}
	return g, nil
}

// digest makes an id that all ranks can work out for themselves.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

func spaceName(id, part string) string { return "spindle/group/" + id + part }

// newGroup makes the group of those places, or of all if that is nil.
func (m *mesh) newGroup(id, name string, places []int) *Group {
	g := &Group{
		mesh: m, id: id, rank: m.self, places: places,
		direct: m.node.Space(spaceName(id, "")), collective: m.node.Space(spaceName(id, "/collective")),
	}
	g.calls.freed = make(chan struct{}, 1)
	g.SetName(name)
	size := len(m.peers)
	if places != nil {
		size, g.ranks = len(places), make(map[int]int, len(places))
		for rank, place := range places {
			g.ranks[place] = rank
		}
		g.rank = g.ranks[m.self]
	}
	g.links = make([]atomic.Pointer[link], size)
	g.label()
	m.add(g)
	return g
}

// Rank is this process's number in the group, from 0.
func (g *Group) Rank() int { return g.rank }

// Size is the number of members, lost ones included.
func (g *Group) Size() int { return len(g.links) }

// Name is what errors and tools call the group.
func (g *Group) Name() string { return *g.name.Load() }

// SetName changes the name, in this process only.
func (g *Group) SetName(name string) { g.name.Store(&name) }

// Node is the node that the group uses.
func (g *Group) Node() *spindle.Node { return g.mesh.node }

// Member returns the process with that rank, and whether there is one.
func (g *Group) Member(rank int) (spindle.Contact, bool) {
	if !g.has(rank) {
		return spindle.Contact{}, false
	}
	return g.peer(rank).contact, true
}

// WorldRank translates a rank to that in the group from which this one descends: a
// job's World, or one from New, Form or Meet. It is Undefined for no rank of g.
func (g *Group) WorldRank(rank int) int {
	switch {
	case !g.has(rank):
		return Undefined
	case g.places == nil:
		return rank
	}
	return g.places[rank]
}

// FromWorldRank is the inverse of WorldRank. It is Undefined for a process that is
// no member of g.
func (g *Group) FromWorldRank(world int) int {
	if g.places == nil {
		return g.WorldRank(world)
	}
	if rank, ok := g.ranks[world]; ok {
		return rank
	}
	return Undefined
}

func (g *Group) has(rank int) bool { return uint(rank) < uint(len(g.links)) }

// peer returns a member. A derived group was made before any was replaced.
func (g *Group) peer(rank int) *peer {
	p := g.mesh.peers[g.WorldRank(rank)].Load()
	for p.predecessor != nil && g.id != g.mesh.id {
		p = p.predecessor
	}
	return p
}

// Close frees the group in this process, and does not wait for the others. Its pending
// and later calls fail with spindle.ErrClosed, and unread messages are discarded; what
// Send has accepted still arrives. Groups that were made from it live on, and so do
// the node's connections. Close is idempotent, its error is always nil, and it does
// nothing to the nil that Split may return.
func (g *Group) Close() error {
	if g != nil {
		g.mesh.remove(g)
	}
	return nil
}
