package engine

// node is a value's place in one list. It is part of the value, so that joining
// and leaving allocate nothing.
type node[T any] struct {
	prev, next *node[T]
	list       *list[T]
	value      *T
}

// list is a doubly linked list. The zero value is empty.
type list[T any] struct {
	head, tail *node[T]
	len        int
}

// push appends v, whose node is n, unless n is in a list already.
func (l *list[T]) push(n *node[T], v *T) {
	if n.list != nil {
		return
	}
	*n = node[T]{prev: l.tail, list: l, value: v}
	if l.tail != nil {
		l.tail.next = n
	} else {
		l.head = n
	}
	l.tail = n
	l.len++
}

// first returns the oldest value, or nil.
func (l *list[T]) first() *T {
	if l.head == nil {
		return nil
	}
	return l.head.value
}

// pop removes and returns the oldest value, or nil.
func (l *list[T]) pop() *T {
	v := l.first()
	if v != nil {
		l.head.remove()
	}
	return v
}

func (n *node[T]) listed() bool { return n.list != nil }

// remove takes n out of its list, if it is in one.
func (n *node[T]) remove() {
	l := n.list
	if l == nil {
		return
	}
	if n.prev != nil {
		n.prev.next = n.next
	} else {
		l.head = n.next
	}
	if n.next != nil {
		n.next.prev = n.prev
	} else {
		l.tail = n.prev
	}
	l.len--
	*n = node[T]{}
}
