package observe

import "slices"

// components returns a graph's strongly connected components by Tarjan's method, each in
// ascending order.
func components(next [][]int) (found [][]int) {
	const done = -1
	order, count := make([]int, len(next)), 0
	var stack []int
	var visit func(v int) (low int)
	visit = func(v int) int {
		count++
		order[v] = count
		low, depth := count, len(stack)
		stack = append(stack, v)
		for _, w := range next[v] {
			if order[w] == 0 {
				low = min(low, visit(w))
			} else if order[w] != done {
				low = min(low, order[w])
			}
		}
		if low == order[v] {
			members := slices.Sorted(slices.Values(stack[depth:]))
			for _, w := range members {
				order[w] = done
			}
			found, stack = append(found, members), stack[:depth]
		}
		return low
	}
	for v := range next {
		if order[v] == 0 {
			visit(v)
		}
	}
	slices.SortFunc(found, func(a, b []int) int { return a[0] - b[0] })
	return found
}
