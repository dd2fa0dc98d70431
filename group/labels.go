package group

import (
	"reflect"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/snapshot"
)

// label tells the tools what the group's spaces are.
func (g *Group) label() {
	l := spindle.Labels{
		Group: g.id, World: g.mesh.id, Rank: g.rank, Size: g.Size(), WorldRanks: g.places,
		Name: g.Name, RankOf: g.rankOf, Gone: g.gone, Gather: g.Snapshots,
	}
	g.mesh.node.Label(g.direct, l)
	l.Internal, l.Collective = true, g.running
	l.Describe = func(tag uint64) string { return callTag(tag).signature().String() }
	g.mesh.node.Label(g.collective, l)
}

func (g *Group) rankOf(nodeID string) int {
	g.mesh.mu.Lock()
	defer g.mesh.mu.Unlock()
	if p := g.mesh.byID[nodeID]; p != nil {
		return g.FromWorldRank(p.place)
	}
	return Undefined
}

func (g *Group) gone() (ranks []int) {
	for rank := range g.Size() {
		if g.peer(rank).fate.Load() != nil {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// running describes the collective that runs, if one does.
func (g *Group) running() *snapshot.Collective {
	seq, running := g.calls.current()
	tag := callTag(g.calls.recent[seq%recentCalls].Load())
	if !running || !tag.isFor(seq) {
		return nil
	}
	s := tag.signature()
	c := &snapshot.Collective{Name: s.kind.String(), Number: seq, Root: s.rootOrNone(), WorldRoot: snapshot.NoRank, Size: g.blockBytes(s)}
	if s.bytes >= foldedLength {
		c.Size = int(g.calls.longBytes.Load())
	}
	if c.Root != snapshot.NoRank {
		c.WorldRoot = g.WorldRank(c.Root)
	}
	if s.element != reflect.Invalid {
		c.Op, c.Datatype = s.op.String(), s.element.String()
	}
	return c
}

func (s *signature) rootOrNone() int {
	if s.kind.rooted() {
		return s.root
	}
	return snapshot.NoRank
}

// blockBytes is the size of a collective as the tools have it.
func (g *Group) blockBytes(s *signature) int {
	if s.kind == callAllToAll {
		return s.bytes / g.Size()
	}
	return s.bytes
}

// observe is the start of a collective that is observed, or too long for its tag.
func (g *Group) observe(s signature) {
	g.calls.longBytes.Store(int64(g.blockBytes(&s)))
	g.calls.observed = true
	g.collective.BeginCollective(s.kind.String(), s.rootOrNone(), g.blockBytes(&s))
}
