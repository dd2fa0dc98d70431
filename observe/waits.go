package observe

import (
	"slices"

	"github.com/spindle-go/spindle/snapshot"
)

// stranger stands for a process that is not among the job's.
const stranger = -2

// roster finds a job's processes by what their peers know of them.
type roster struct {
	all          []snapshot.Process
	byID, byName map[string]int
	bySeat       map[seat]int
	// members caches the processes of each group.
	members map[string][]int
}

// seat is a rank of a group.
type seat struct {
	group string
	rank  int
}

func newRoster(all []snapshot.Process) *roster {
	r := &roster{all: all, byID: map[string]int{}, byName: map[string]int{}, bySeat: map[seat]int{}, members: map[string][]int{}}
	world := ""
	for i, p := range all {
		if _, twice := r.byName[p.Name]; twice {
			r.byName[p.Name] = stranger
		} else {
			r.byName[p.Name] = i
		}
		r.byID[p.ID] = i
		for _, g := range p.Groups {
			r.bySeat[seat{g.ID, g.Rank}] = i
		}
		if _, joined := worldOf(&p); joined {
			world = p.World
		}
	}
	// An absent process has no groups to say so.
	for i, p := range all {
		if _, taken := r.bySeat[seat{world, p.Rank}]; !taken && p.Rank >= 0 && (p.World == world || !answered(&p)) {
			r.bySeat[seat{world, p.Rank}] = i
		}
	}
	delete(r.byID, "")
	delete(r.byName, "")
	return r
}

// find returns an index, or stranger. A name has to do where no connection has been made,
// or nothing else is left of the process.
func (r *roster) find(peer snapshot.Peer) int {
	if i, ok := r.byID[peer.ID]; ok {
		return i
	}
	if i, ok := r.byName[peer.Name]; ok && i >= 0 && (peer.ID == "" || r.all[i].ID == "") {
		return i
	}
	return stranger
}

// targets returns those of whom any one could end a wait of process i. The result is shared.
func (r *roster) targets(i int, w snapshot.Wait) []int {
	p := &r.all[i]
	g, inGroup := groupOf(p, w.Group)
	if w.Peer != nil {
		k := r.find(*w.Peer)
		if seated, ok := r.bySeat[seat{p.World, w.Peer.WorldRank}]; k < 0 && ok && r.all[seated].ID == "" {
			k = seated
		}
		return []int{k}
	}
	if !inGroup {
		var peers []int
		for _, c := range p.Connections {
			if !ended(c) {
				peers = append(peers, r.find(c.Peer))
			}
		}
		if len(peers) == 0 {
			return []int{stranger} // it waits for one to connect
		}
		return peers
	}
	if g.Rank < 0 || g.Rank >= g.Size || g.Size > len(r.all) {
		return []int{stranger}
	}
	if r.members[g.ID] == nil {
		for rank := range g.Size {
			r.members[g.ID] = append(r.members[g.ID], r.member(g, rank))
		}
	}
	return r.members[g.ID]
}

func (r *roster) member(g snapshot.Group, rank int) int {
	if i, ok := r.bySeat[seat{g.ID, rank}]; ok {
		return i
	}
	if rank < len(g.WorldRanks) {
		rank = g.WorldRanks[rank]
	}
	if i, ok := r.bySeat[seat{g.World, rank}]; ok {
		return i
	}
	return stranger
}

func ended(c snapshot.Connection) bool { return c.State == "closed" || c.State == "lost" }

// edges leaves out the library's own goroutines, which wait all the time.
func (r *roster) edges() (edges []Edge) {
	for i, p := range r.all {
		for n, c := range p.Calls {
			first := len(edges)
			for _, w := range c.Waits {
				e := Edge{From: i, To: Any, Call: n}
				if w.Peer != nil {
					e.To = r.targets(i, w)[0]
				}
				if !c.Background && e.To != stranger && !slices.Contains(edges[first:], e) {
					edges = append(edges, e)
				}
			}
		}
	}
	return edges
}
