package view

import (
	"cmp"
	"slices"

	"github.com/spindle-go/spindle/observe/trace"
	"github.com/spindle-go/spindle/snapshot"
)

// group has each member's lane, or none.
type group struct {
	Name    string `json:"name"`
	Members []int  `json:"members"`
}

type datatype struct {
	Name    string `json:"name"`
	TypeMap string `json:"type_map"`
	Users   []int  `json:"users"`
}

// lastAnswered is the last snapshot by t in which a process has described itself, or nil.
func (r *record) lastAnswered(t int64) *sample {
	for _, s := range slices.Backward(r.samples) {
		if r.timeOf(s) <= t && slices.ContainsFunc(s.job.Processes, func(p snapshot.Process) bool { return p.ID != "" }) {
			return s
		}
	}
	return nil
}

// groups returns those that are open in s, or else all of the trace's, the largest first.
// A group of one says nothing, unless it is the whole job.
func (r *record) groups(s *sample) []group {
	var groups []group
	if s != nil {
		groups = r.sampleGroups(s)
	} else {
		for _, g := range r.index.Groups {
			members := slices.Clone(g.Members)
			for i, process := range members {
				if process != trace.None {
					members[i] = r.ofProcess[process]
				}
			}
			groups = append(groups, group{cmp.Or(g.Name, g.ID), members})
		}
	}
	groups = slices.DeleteFunc(groups, func(g group) bool { return len(g.Members) < min(2, len(r.lanes)) })
	slices.SortStableFunc(groups, func(a, b group) int { return len(b.Members) - len(a.Members) })
	return groups
}

func (r *record) sampleGroups(s *sample) []group {
	var groups []group
	places := map[string]int{}
	byRank := map[int]int{}
	for i, p := range s.job.Processes {
		byRank[p.Rank] = r.ofSeat[s.seats[i]]
	}
	for i, p := range s.job.Processes {
		for _, g := range p.Groups {
			if g.Size < 1 || g.Size > maxMembers {
				continue
			}
			if _, known := places[g.ID]; !known {
				places[g.ID], groups = len(groups), append(groups, group{cmp.Or(g.Name, g.ID), guessMembers(&p, g, byRank)})
			}
			if members := groups[places[g.ID]].Members; g.Rank >= 0 && g.Rank < len(members) {
				members[g.Rank] = r.ofSeat[s.seats[i]]
			}
		}
	}
	return groups
}

// guessMembers places by world rank the members that may not speak for themselves.
func guessMembers(p *snapshot.Process, g snapshot.Group, byRank map[int]int) []int {
	members := slices.Repeat([]int{none}, g.Size)
	for rank := range members {
		world := rank
		if rank < len(g.WorldRanks) {
			world = g.WorldRanks[rank]
		}
		if lane, ok := byRank[world]; ok && g.World == p.World {
			members[rank] = lane
		}
	}
	return members
}

func (r *record) datatypes(s *sample) []datatype {
	var types []datatype
	places := map[[2]string]int{}
	note := func(lane int, used []snapshot.Datatype) {
		for _, d := range used {
			key := [2]string{d.Name, d.TypeMap}
			if _, known := places[key]; !known {
				places[key], types = len(types), append(types, datatype{Name: d.Name, TypeMap: d.TypeMap})
			}
			types[places[key]].Users = append(types[places[key]].Users, lane)
		}
	}
	for i := range r.index.Processes {
		note(r.ofProcess[i], r.index.Processes[i].Datatypes)
	}
	if s != nil {
		for i, p := range s.job.Processes {
			note(r.ofSeat[s.seats[i]], p.Datatypes)
		}
	}
	for i := range types {
		types[i].Users = slices.Compact(slices.Sorted(slices.Values(types[i].Users)))
	}
	slices.SortFunc(types, func(a, b datatype) int { return cmp.Or(len(b.TypeMap)-len(a.TypeMap), cmp.Compare(a.Name, b.Name)) })
	return types
}
