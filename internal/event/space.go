package event

import (
	"context"
	"sync/atomic"

	"github.com/spindle-go/spindle/snapshot"
)

// Space is a matching space.
type Space struct {
	Name   string
	labels atomic.Pointer[Labels]
}

// Labels is documented in the root package, whose type has the same fields.
type Labels struct {
	Internal     bool
	Group, World string
	Rank, Size   int
	WorldRanks   []int
	Name         func() string
	RankOf       func(nodeID string) int
	Gone         func() []int
	Collective   func() *snapshot.Collective
	Describe     func(tag uint64) string
	Gather       func(ctx context.Context) []snapshot.Process
}

var unlabelled = &Labels{Rank: snapshot.NoRank}

// Labels never returns nil.
func (s *Space) Labels() *Labels {
	if l := s.labels.Load(); l != nil {
		return l
	}
	return unlabelled
}

// SetLabels replaces them.
func (s *Space) SetLabels(l *Labels) { s.labels.Store(l) }

// GroupName is empty for a space of no group.
func (l *Labels) GroupName() string {
	if l.Name == nil {
		return ""
	}
	return l.Name()
}

// PeerRank is a node's rank in the group, or snapshot.NoRank.
func (l *Labels) PeerRank(nodeID string) int {
	if l.RankOf == nil {
		return snapshot.NoRank
	}
	return max(snapshot.NoRank, l.RankOf(nodeID))
}

// WorldRank translates a rank of the group to one of its World.
func (l *Labels) WorldRank(rank int) int {
	switch {
	case rank < 0 || rank >= l.Size:
		return snapshot.NoRank
	case rank < len(l.WorldRanks):
		return l.WorldRanks[rank]
	}
	return rank
}
