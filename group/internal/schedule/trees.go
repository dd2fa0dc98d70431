package schedule

import "math/bits"

// Bcast appends the steps that copy the root's vector to every rank.
func Bcast(plan []Step, c Call) []Step {
	if c.Size == 2 { // nobody passes it on
		return binomial(plan, c, func(int, int) Span { return c.whole() })
	}
	return spread(plan, c)
}

// Reduce appends the steps that combine every rank's vector in the root's. The
// vector of any other rank that receives is spoilt.
func Reduce(plan []Step, c Call) []Step {
	start := len(plan)
	plan = spread(plan, c)
	mirror(plan[start:], OursFirst)
	return plan
}

func spread(plan []Step, c Call) []Step {
	if c.Count <= c.segment() {
		return binomial(plan, c, func(int, int) Span { return c.whole() })
	}
	return pipeline(plan, c)
}

// Subtree is the number of ranks that the rank stands for in a binomial tree, itself
// included. They follow it around the ring.
func (c Call) Subtree() int { return c.subtree(c.place()) }

func (c Call) subtree(place int) int {
	if place == 0 {
		return c.Size
	}
	return min(place&-place, c.Size-place)
}

// binomial spreads along a binomial tree. span says what goes to a subtree of n
// ranks that begins at that distance from this rank.
func binomial(plan []Step, c Call, span func(distance, n int) Span) []Step {
	place := c.place()
	if place != 0 {
		plan = append(plan, recv(c.at(c.Root, place&(place-1)), span(0, c.Subtree()), Store))
	}
	for d := 1 << bits.Len(uint(c.Subtree()-1)) >> 1; d > 0; d >>= 1 {
		plan = append(plan, send(c.at(c.Rank, d), span(d, c.subtree(place+d))))
	}
	return plan
}

// pipeline spreads segments down a binary tree, so that no rank sends the vector
// more than twice, and all levels work at once.
func pipeline(plan []Step, c Call) []Step {
	place, n := c.place(), c.whole().parts(c.segment())
	for i := range n {
		segment := c.whole().part(i, n)
		if place != 0 {
			plan = append(plan, recv(c.at(c.Root, (place-1)/2), segment, Store))
		}
		for child := 2*place + 1; child <= 2*place+2 && child < c.Size; child++ {
			plan = append(plan, send(c.at(c.Root, child), segment))
		}
	}
	return plan
}

// Relayed reports whether the blocks of a scatter, a gather or an all-gather go by
// way of other ranks. A rank's buffer then begins with its own block, and the others
// follow around the ring.
func (c Call) Relayed() bool { return c.bytes() < smallBlockBytes && c.Size > 2 }

// Scatter appends the steps that give each rank its block of the root's. Unless the
// call is Relayed, the root's buffer is in rank order, and another's is its block.
func Scatter(plan []Step, c Call) []Step {
	switch {
	case c.Relayed():
		return binomial(plan, c, c.blocks)
	case c.Rank != c.Root:
		return append(plan, recv(c.Root, c.whole(), Store))
	}
	// Every byte has to leave the root, so passing it on would only add copies.
	for d := 1; d < c.Size; d++ {
		to := c.at(c.Root, d)
		plan = append(plan, send(to, c.blocks(to, 1)))
	}
	return plan
}

// Gather is the reverse of Scatter.
func Gather(plan []Step, c Call) []Step {
	start := len(plan)
	plan = Scatter(plan, c)
	mirror(plan[start:], Store)
	return plan
}
