package schedule

import "math/bits"

// Barrier appends the steps after which every rank has heard, by way of others, from
// every rank.
func Barrier(plan []Step, c Call) []Step { return inCells(plan, Call{Rank: c.Rank, Size: c.Size}) }

// AllReduce appends the steps that combine every rank's vector in all of them.
func AllReduce(plan []Step, c Call) []Step {
	switch {
	case c.bytes()/c.Size >= 2*smallBlockBytes:
		return ring(plan, c)
	case c.Count > c.segment(): // long, but a ring's pieces would be short
		return Bcast(Reduce(plan, c), c)
	case c.bytes() <= tinyBytes:
		return inCells(plan, c)
	}
	return doubling(plan, c)
}

// inCells has the first of each cellRanks ranks collect their vectors, double with the
// other firsts, and hand out the result. Neighbours in rank usually share a host, where a
// tiny message costs less than a round does. Above all, a rank then needs a processor
// only once in a call, which is what counts where ranks outnumber cores.
func inCells(plan []Step, c Call) []Step {
	if c.Size == 2 {
		return doubling(plan, c)
	}
	all, first := c.whole(), c.Rank-c.Rank%cellRanks
	if c.Rank != first {
		return append(plan, send(first, all), recv(first, all, Store))
	}
	end := min(first+cellRanks, c.Size)
	for rank := first + 1; rank < end; rank++ {
		plan = append(plan, recv(rank, all, OursFirst))
	}
	start := len(plan)
	c.Rank, c.Size = first/cellRanks, (c.Size+cellRanks-1)/cellRanks
	plan = doubling(plan, c)
	for i := range plan[start:] {
		s := &plan[start+i]
		s.To, s.From = max(s.To*cellRanks, Nobody), max(s.From*cellRanks, Nobody)
	}
	for rank := first + 1; rank < end; rank++ {
		plan = append(plan, send(rank, all))
	}
	return plan
}

// doubling exchanges the vector with partners at twice the distance each time. Both
// compute the same from the same operands. Where the size is no power of two, the
// first ranks pair up, and the odd one of each pair stands for both.
func doubling(plan []Step, c Call) []Step {
	all := c.whole()
	pairs := c.Size - 1<<(bits.Len(uint(c.Size))-1)
	paired, seat := c.Rank < 2*pairs, c.Rank-pairs
	if paired {
		if c.Rank%2 == 0 {
			return append(plan, send(c.Rank+1, all), recv(c.Rank+1, all, Store))
		}
		plan, seat = append(plan, recv(c.Rank-1, all, TheirsFirst)), c.Rank/2
	}
	for d := 1; d < c.Size-pairs; d *= 2 {
		other, merge := seat^d, OursFirst
		if other < seat {
			merge = TheirsFirst
		}
		other += min(other+1, pairs)
		plan = append(plan, Step{To: other, From: other, Send: all, Recv: all, Merge: merge})
	}
	if paired {
		plan = append(plan, send(c.Rank-1, all))
	}
	return plan
}

// ring passes each piece around once to combine it, and once more to share it. So
// each rank sends the vector twice, whatever the size, and one rank computes each
// result. A long vector goes in rounds, to stay in the cache.
func ring(plan []Step, c Call) []Step {
	rounds := c.whole().parts(c.Size * c.segment())
	for round := range rounds {
		span := c.whole().part(round, rounds)
		for i := range 2 * (c.Size - 1) {
			step := c.aroundRing(i, func(rank int) Span { return span.part(rank, c.Size) })
			if i < c.Size-1 {
				step.Merge = TheirsFirst
			}
			plan = append(plan, step)
		}
	}
	return plan
}

// aroundRing is the i-th step of passing on what came in the step before.
func (c Call) aroundRing(i int, piece func(rank int) Span) Step {
	return Step{To: c.at(c.Rank, 1), From: c.at(c.Rank, -1), Send: piece(c.at(c.Rank, -i)), Recv: piece(c.at(c.Rank, -i-1))}
}

// AllGather appends the steps that give every rank all blocks. Unless the call is
// Relayed, the buffer is in rank order.
func AllGather(plan []Step, c Call) []Step {
	if !c.Relayed() {
		for i := range c.Size - 1 {
			plan = append(plan, c.aroundRing(i, func(rank int) Span { return c.blocks(rank, 1) }))
		}
		return plan
	}
	for d := 1; d < c.Size; d *= 2 {
		n := min(d, c.Size-d)
		plan = append(plan, Step{To: c.at(c.Rank, -d), From: c.at(c.Rank, d), Send: c.blocks(0, n), Recv: c.blocks(d, n)})
	}
	return plan
}

// Routed reports whether the blocks of an all-to-all go by way of other ranks. Block
// i of the one buffer is then for the rank i places on, and ends as that from the
// rank i places back. Otherwise sends and receives have a buffer each, in rank order.
func (c Call) Routed() bool { return c.bytes() < smallExchangeBytes && c.Size > 3 }

// AllToAll appends the steps that give each rank its block of every other's.
func AllToAll(plan []Step, c Call) []Step {
	if !c.Routed() {
		for d := 1; d < c.Size; d++ {
			to, from := c.at(c.Rank, d), c.at(c.Rank, -d)
			plan = append(plan, Step{To: to, From: from, Send: c.blocks(to, 1), Recv: c.blocks(from, 1)})
		}
		return plan
	}
	for d := 1; d < c.Size; d *= 2 {
		packed := c.blocks(0, c.Size/(2*d)*d+max(0, c.Size%(2*d)-d))
		plan = append(plan, Step{To: c.at(c.Rank, d), From: c.at(c.Rank, -d), Send: packed, Recv: packed, Bit: d})
	}
	return plan
}
