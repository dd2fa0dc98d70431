package group

import "github.com/spindle-go/spindle"

// Replace gives a rank of a group from New, Form or Meet to a process that has been
// started in a lost member's place. Each member calls it for itself. The new process
// gets nothing that was sent to the old, whose unread messages are discarded.
//
// Point-to-point calls work again once the program has heard of the loss: the first that
// names the rank fails, unless another has, and those on AnySource fail until AckLost.
// Collectives do not, in g or in the groups made from it, which keep the old member: for those, form
// a new group.
func (g *Group) Replace(rank int, successor spindle.Contact) error {
	m := g.mesh
	switch {
	case g.id != m.id:
		return g.failed("Replace", invalid("the group was made from another"))
	case !g.has(rank) || rank == g.rank:
		return g.failed("Replace", invalid("%d is not the rank of another member", rank))
	case successor.ID == "" || successor.Addr == "":
		return g.failed("Replace", invalid("the contact has no ID or no address"))
	}
	m.mu.Lock()
	old := g.peer(rank)
	if known := m.byID[successor.ID]; known != nil {
		m.mu.Unlock()
		if known != old {
			return g.failed("Replace", invalid("%q is a member already, or has been one", successor.Name))
		}
		return nil
	}
	m.record(old, fate{died: true})
	if g.rank != Undefined {
		seq, _ := g.calls.current()
		g.breakFor(&fault{Kind: faultLost, Seq: seq, Rank: rank, Peer: old.contact.ID})
	}
	if !g.wild.told[old] {
		if g.wild.untold == nil {
			g.wild.untold = map[int]*peer{}
		}
		g.wild.untold[rank] = old
	}
	p := &peer{contact: successor, place: rank, predecessor: old}
	m.seat(p)
	g.links[rank].Store(nil)
	g.interruptWildcards()
	m.mu.Unlock()

	// Declared for this alone if need be, since it may hold unread messages.
	if m.declare(old) == nil {
		old.out.Abort()
	}
	return nil
}
