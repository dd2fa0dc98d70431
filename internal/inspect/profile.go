package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/profile"
)

// profiler is the sink that counts traffic.
type profiler struct {
	// control orders starts, stops and resets. It is taken before Node.mu.
	control  sync.Mutex
	counting bool
	level    int
	phase    int
	start    time.Time

	node  *Node
	mu    sync.Mutex // guards tally, and is never held across a call of the engine or of labels
	tally *tally     // nil until the first start
}

// Wants is what Record counts.
func (*profiler) Wants() event.Set {
	return event.SetOf(event.Complete, event.Access, event.CollectiveBegin, event.Labelled)
}

// Record counts an event.
func (p *profiler) Record(ev *event.Event) {
	switch ev.Kind {
	case event.Complete:
		if ev.Op != event.OpSend || ev.Failed || ev.Peer == nil {
			return
		}
	case event.Access, event.CollectiveBegin, event.Labelled:
	default:
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tally.count(ev, p.node.world.Load())
}

// StartProfile starts counting, or goes on with it at another level.
func (n *Node) StartProfile(level int) {
	p := &n.profiler
	p.control.Lock()
	defer p.control.Unlock()
	if p.level == 0 {
		p.node, p.tally, p.start = n, newTally(), time.Now()
	}
	p.level, p.counting = level, true
	n.attach(p)
	p.noteGroups()
}

// noteGroups lists the open groups, which a profile has even if they are idle.
func (p *profiler) noteGroups() {
	spaces := p.node.Engine.Census(false).Spaces
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range spaces {
		p.tally.group(s.Info().Labels(), p.node.world.Load())
	}
}

// StopProfile stops counting, and keeps the counts.
func (n *Node) StopProfile() {
	p := &n.profiler
	p.control.Lock()
	defer p.control.Unlock()
	if p.counting {
		p.counting = false
		n.detach(p)
	}
}

// Profile returns the counts of this phase.
func (n *Node) Profile() profile.Profile {
	p := &n.profiler
	p.control.Lock()
	defer p.control.Unlock()
	counts := newTally()
	if p.level != 0 {
		p.mu.Lock()
		counts.absorb(p.tally, n.world.Load())
		p.mu.Unlock()
	}
	return n.resolve(counts)
}

// EndPhase hands the counts to keep and starts from zero, with no event lost in between.
// If keep fails, the phase goes on.
func (n *Node) EndPhase(keep func(*profile.Profile) error) error {
	p := &n.profiler
	p.control.Lock()
	defer p.control.Unlock()
	if p.level == 0 {
		return keep(new(n.resolve(newTally())))
	}
	next := newTally()
	p.mu.Lock()
	counts := p.tally
	p.tally = next
	p.mu.Unlock()
	ended := n.resolve(counts)
	if err := keep(&ended); err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		next.absorb(counts, n.world.Load())
		return err
	}
	p.phase, p.start = p.phase+1, ended.End
	p.noteGroups()
	return nil
}

// resolve finds the ranks and names for a tally that no longer counts. The caller holds control.
func (n *Node) resolve(t *tally) profile.Profile {
	p, world := &n.profiler, n.World()
	out := profile.Profile{Header: profile.Header{
		Level: p.level, Name: n.Settings.Name, ID: n.ID, World: world.Group, Rank: world.Rank,
		Phase: p.phase, Start: p.start, End: time.Now(),
	}}
	rows := map[profile.Peer]*profile.Traffic{}
	row := func(peer profile.Peer) *profile.Traffic {
		if rows[peer] == nil {
			rows[peer] = &profile.Traffic{Peer: peer}
		}
		return rows[peer]
	}
	known := map[string]profile.Peer{n.ID: out.Self()}
	for key, traffic := range t.peers {
		peer := profile.Peer{Rank: world.PeerRank(key.id)}
		if peer.Rank == profile.NoRank {
			peer.Name = key.name
		}
		known[key.id] = peer
		row(peer).Add(traffic)
	}
	for _, g := range slices.SortedFunc(maps.Values(t.groups), func(a, b *groupTally) int { return cmp.Compare(a.born, b.born) }) {
		group := g.totals()
		group.Name = g.labels.GroupName()
		group.Members = membersOf(g.labels, group.Name, world, known)
		for rank, member := range group.Members {
			if share := g.share(); rank != g.labels.Rank && share.Messages != 0 {
				row(member).Collective.Add(share)
			}
		}
		out.Groups = append(out.Groups, group)
	}
	if rest := t.evicted; rest.OneToAll.Messages+rest.AllToOne.Messages+rest.AllToAll.Messages != 0 {
		rest.Name = profile.Others
		out.Groups = append(out.Groups, rest)
	}
	for rank, share := range t.shares {
		if share.Messages != 0 {
			row(profile.Peer{Rank: rank}).Collective.Add(share)
		}
	}
	for _, peer := range slices.SortedFunc(maps.Keys(rows), profile.Peer.Compare) {
		r := rows[peer]
		if p.level == 1 {
			r.External.Add(r.Internal)
			r.ExternalSizes.Add(&r.InternalSizes)
			r.Internal, r.InternalSizes = profile.Count{}, profile.Histogram{}
		}
		out.Peers = append(out.Peers, *r)
	}
	return out
}

// membersOf lists a group. Labels of one from another world do not say who its members are,
// so those that the node has sent nothing to go by the group's name and their rank in it.
func membersOf(l *event.Labels, name string, world *event.Labels, known map[string]profile.Peer) []profile.Peer {
	members := make([]profile.Peer, l.Size)
	for rank := range members {
		if members[rank].Rank = l.WorldRank(rank); l.World != world.Group || members[rank].Rank < 0 {
			members[rank] = profile.Peer{Rank: profile.NoRank, Name: fmt.Sprintf("%s[%d]", name, rank)}
		}
	}
	if l.World != world.Group {
		for id, peer := range known {
			if rank := l.PeerRank(id); rank >= 0 && rank < l.Size {
				members[rank] = peer
			}
		}
	}
	return members
}
