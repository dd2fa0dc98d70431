package trace

import (
	"cmp"
	"slices"
)

// The last steps of a merge put messages, members and processes in their places.

func (m *Message) first() int64 {
	if m.Sent != None {
		return m.Sent
	}
	return m.Arrived
}

// reorder sorts a list, and returns each element's new index.
func reorder[T any](list *[]T, compare func(a, b *T) int) []int {
	old := *list
	order, moved, sorted := make([]int, len(old)), make([]int, len(old)), make([]T, len(old))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(compare(&old[a], &old[b]), a-b) })
	for to, from := range order {
		sorted[to], moved[from] = old[from], to
	}
	*list = sorted
	return moved
}

func follow(moved []int, index *int) {
	if *index != None {
		*index = moved[*index]
	}
}

func (m *merger) sortMessages() {
	moved := reorder(&m.Messages, func(a, b *Message) int { return cmp.Compare(a.first(), b.first()) })
	for _, p := range m.Processes {
		for i := range p.Calls {
			follow(moved, &p.Calls[i].Message)
		}
	}
}

// seatMembers believes each process as to its own ranks, and finds the others by world rank.
func (m *merger) seatMembers() {
	later := func(a, b int) bool { return b == None || m.Processes[a].Start >= m.Processes[b].Start }
	ranks := map[[2]int]int{}
	for i, p := range m.Processes {
		if other, known := ranks[[2]int{p.World, p.Rank}]; p.Rank != None && (!known || later(i, other)) {
			ranks[[2]int{p.World, p.Rank}] = i
		}
	}
	for _, g := range m.Groups {
		for rank, worldRank := range g.WorldRanks {
			if i, known := ranks[[2]int{g.World, worldRank}]; known {
				g.Members[rank] = i
			}
		}
	}
	for _, r := range m.records {
		for seat := range r.seats {
			if member := &m.Groups[seat[0]].Members[seat[1]]; later(r.index, *member) {
				*member = r.index
			}
		}
	}
}

func (m *merger) sortProcesses() {
	// A restarted job has a world for each life, and processes without one come last.
	began := map[int]int64{}
	for _, p := range m.Processes {
		if first, known := began[p.World]; p.File != "" && (!known || p.Start < first) {
			began[p.World] = p.Start
		}
	}
	began[None] = m.End + 1
	moved := reorder(&m.Processes, func(a, b *Process) int {
		return cmp.Or(cmp.Compare(began[a.World], began[b.World]), a.World-b.World, cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Start, b.Start))
	})
	for _, p := range m.Processes {
		for i := range p.Calls {
			follow(moved, &p.Calls[i].Peer)
		}
		for i := range p.Events {
			follow(moved, &p.Events[i].Peer)
		}
	}
	for i := range m.Messages {
		follow(moved, &m.Messages[i].From)
		follow(moved, &m.Messages[i].To)
	}
	for _, g := range m.Groups {
		for i := range g.Members {
			follow(moved, &g.Members[i])
		}
	}
}
