package trace

import "math"

// lanes deals out intervals, in the order of their starts, so that none in a lane overlap.
type lanes struct {
	name string
	tids []int
	// free is a binary tree from index 1. A leaf has the time from which its lane is free, and
	// any other node the least below it, so a million open calls need no million looks each.
	free []int64
}

// take returns the first lane that is free at start.
func (l *lanes) take(start, end int64) int {
	if len(l.free) == 0 || l.free[1] > start {
		l.grow()
	}
	leaves, i := len(l.free)/2, 1
	for i < leaves {
		if i *= 2; l.free[i] > start {
			i++
		}
	}
	l.free[i] = end
	for n := i / 2; n > 0; n /= 2 {
		l.free[n] = min(l.free[2*n], l.free[2*n+1])
	}
	return i - leaves
}

func (l *lanes) grow() {
	leaves := max(len(l.free), 1)
	free := make([]int64, 2*leaves)
	for i := leaves + copy(free[leaves:], l.free[len(l.free)/2:]); i < len(free); i++ {
		free[i] = math.MinInt64
	}
	for n := leaves - 1; n > 0; n-- {
		free[n] = min(free[2*n], free[2*n+1])
	}
	l.free = free
}
