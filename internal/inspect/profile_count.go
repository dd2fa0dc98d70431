package inspect

import (
	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/profile"
)

const (
	// maxProfilePeers is how many peers are told apart, beyond the size of the node's world.
	maxProfilePeers = 4096
	// maxProfileGroups is how many groups are. The one unused for longest makes room.
	maxProfileGroups = 1024
)

// tally has the counts of one phase, as events name their peers and groups. Ranks and
// names are found when it is read.
type tally struct {
	peers map[peerKey]*profile.Traffic
	// lastPeer and last spare the lookup while messages go to one peer.
	lastPeer *event.Peer
	last     *profile.Traffic

	groups map[string]*groupTally
	clock  uint64 // counts uses of groups
	// These keep what was counted for the groups that have made room: their totals, and each
	// member's share by world rank.
	evicted profile.Group
	shares  []profile.Count
}

type peerKey struct{ id, name string }

var otherPeers = peerKey{name: profile.Others}

// groupTally counts what goes to each other member, which is the same for all.
type groupTally struct {
	labels                       *event.Labels
	oneToAll, allToOne, allToAll profile.Count
	born, used                   uint64
}

func newTally() *tally {
	return &tally{peers: map[peerKey]*profile.Traffic{}, groups: map[string]*groupTally{}}
}

// count takes one event. world is nil while the node has none.
func (t *tally) count(ev *event.Event, world *event.Labels) {
	one := profile.Count{Messages: 1, Bytes: uint64(max(0, ev.Len))}
	switch ev.Kind {
	case event.Complete:
		peer := t.peerOf(ev, world)
		if ev.Space.Labels().Internal {
			peer.Internal.Add(one)
			peer.InternalSizes[profile.Bin(one.Bytes)]++
		} else {
			peer.External.Add(one)
			peer.ExternalSizes[profile.Bin(one.Bytes)]++
		}
	case event.Access:
		peer := t.peerOf(ev, world)
		if peer.Sent.Add(one); ev.Fetched != 0 {
			peer.Fetched.Add(profile.Count{Messages: 1, Bytes: uint64(ev.Fetched)})
		}
	case event.Labelled:
		t.group(ev.Space.Labels(), world)
	case event.CollectiveBegin:
		switch g := t.group(ev.Space.Labels(), world); {
		case g == nil || ev.Text == "Dup": // which exchanges nothing
		case ev.Root < 0:
			g.allToAll.Add(one)
		case ev.Root != g.labels.Rank:
		case ev.Text == "Reduce" || ev.Text == "Gather":
			g.allToOne.Add(one)
		default:
			g.oneToAll.Add(one)
		}
	}
}

func (t *tally) peerOf(ev *event.Event, world *event.Labels) *profile.Traffic {
	if ev.Peer != t.lastPeer {
		room := maxProfilePeers
		if world != nil {
			// Strangers cannot crowd out the members.
			if room += world.Size; ev.Space.Labels().World == world.Group {
				room += world.Size
			}
		}
		t.lastPeer, t.last = ev.Peer, t.peer(peerKey{ev.Peer.ID, ev.Peer.Name}, room)
	}
	return t.last
}

func (t *tally) peer(key peerKey, room int) *profile.Traffic {
	if t.peers[key] == nil && len(t.peers) >= room {
		key = otherPeers
	}
	if t.peers[key] == nil {
		t.peers[key] = new(profile.Traffic)
	}
	return t.peers[key]
}

// group is nil unless l are the labels of a group that the node is a member of.
func (t *tally) group(l, world *event.Labels) *groupTally {
	if l.Group == "" || l.Rank < 0 || l.Rank >= l.Size {
		return nil
	}
	t.clock++
	g := t.groups[l.Group]
	if g == nil {
		if len(t.groups) >= maxProfileGroups {
			t.evict(world)
		}
		g = &groupTally{labels: l, born: t.clock}
		t.groups[l.Group] = g
	}
	g.used = t.clock
	return g
}

func (t *tally) evict(world *event.Labels) {
	var oldest *groupTally
	for id, g := range t.groups {
		if (world == nil || id != world.Group) && (oldest == nil || g.used < oldest.used) {
			oldest = g
		}
	}
	l, share := oldest.labels, oldest.share()
	delete(t.groups, l.Group)
	addTotals(&t.evicted, oldest.totals())
	if share == (profile.Count{}) {
		return
	}
	for rank := range l.Size {
		switch place := l.WorldRank(rank); {
		case rank == l.Rank:
		case world != nil && l.World == world.Group && place >= 0 && place < world.Size:
			t.share(place).Add(share)
		default:
			t.peer(otherPeers, 0).Collective.Add(share)
		}
	}
}

func (t *tally) share(worldRank int) *profile.Count {
	for len(t.shares) <= worldRank {
		t.shares = append(t.shares, profile.Count{})
	}
	return &t.shares[worldRank]
}

// absorb adds the counts of an earlier phase, or copies them into an empty tally. It may
// leave up to twice as many peers as the limit.
func (t *tally) absorb(from *tally, world *event.Labels) {
	room := 2 * maxProfilePeers
	if world != nil {
		room += 4 * world.Size
	}
	for key, traffic := range from.peers {
		t.peer(key, room).Add(traffic)
	}
	for _, old := range from.groups {
		g := t.group(old.labels, world)
		g.oneToAll.Add(old.oneToAll)
		g.allToOne.Add(old.allToOne)
		g.allToAll.Add(old.allToAll)
		g.born = old.born
	}
	addTotals(&t.evicted, from.evicted)
	for rank, share := range from.shares {
		t.share(rank).Add(share)
	}
}

func (g *groupTally) share() profile.Count {
	share := g.oneToAll
	share.Add(g.allToOne)
	share.Add(g.allToAll)
	return share
}

func (g *groupTally) totals() profile.Group {
	toAll := func(c profile.Count) profile.Count {
		c.Bytes *= uint64(g.labels.Size - 1)
		return c
	}
	return profile.Group{OneToAll: toAll(g.oneToAll), AllToOne: toAll(g.allToOne), AllToAll: toAll(g.allToAll)}
}

func addTotals(to *profile.Group, g profile.Group) {
	to.OneToAll.Add(g.OneToAll)
	to.AllToOne.Add(g.AllToOne)
	to.AllToAll.Add(g.AllToAll)
}
