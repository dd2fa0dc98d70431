package matching

import (
	"math"
	"math/rand/v2"
)

const (
	// runLength keys with consecutive tags lie in consecutive buckets, which
	// spares a deep queue a cache miss per match.
	runLength = 64

	// follower is the chain of a node that is not the first of its key.
	follower = math.MaxUint32
)

// key is what a table files a slot under.
type key struct {
	tag    uint64
	source Source
	class  uint32 // under runLength; keeps apart the masks that share a table
}

// node is a slot's place in a table. Links are slots, and 0 is none.
type node struct {
	key        key
	bucket     uint32
	chain      uint32 // the first node of the bucket's next key, or follower
	prev, next uint32 // the ring of the nodes with this key, in order
}

// table is a hash table of fixed size from a key to an ordered ring of slots.
// Only the first of each ring is in a bucket's chain, so equal keys do not
// lengthen it.
type table struct {
	nodes   []node
	buckets []uint32
	seed    [4]uint64
	steps   uint64 // other keys passed in chains, for the tests of cost
}

// newTable takes a power of two, runLength at least.
func newTable(slots int) table {
	t := table{nodes: make([]node, slots), buckets: make([]uint32, 2*slots)}
	t.reseed()
	return t
}

// reseed requires an empty table.
func (t *table) reseed() {
	for i := range t.seed {
		t.seed[i] = rand.Uint64()
	}
}

// bucket places a run by vector multiply-shift, which is strongly universal, and
// a key by its offset in the run. Two keys of one run never collide, and any
// other two only by chance, so a peer that lacks the seed cannot flood a chain.
// The bijection in between breaks up the arithmetic progressions that an unlucky
// seed would otherwise pile up.
func (t *table) bucket(k key) uint32 {
	offset := uint32(k.tag) % runLength
	low := uint32(k.tag) - offset + k.class
	h := uint32((t.seed[0]*uint64(low) + t.seed[1]*(k.tag>>32) + t.seed[2]*uint64(k.source) + t.seed[3]) >> 32)
	h = (h ^ h>>16) * 0x9e3779b1
	return (h ^ h>>16 + offset) & uint32(len(t.buckets)-1)
}

// seek returns the link to k's first node, or else the zero link that ends the
// bucket's chain.
func (t *table) seek(bucket uint32, k key) *uint32 {
	link := &t.buckets[bucket]
	for *link != 0 {
		n := &t.nodes[*link]
		if n.key == k {
			break
		}
		link = &n.chain
		t.steps++
	}
	return link
}

// first returns the earliest slot under k, or 0.
func (t *table) first(k key) uint32 {
	return *t.seek(t.bucket(k), k)
}

// after returns the next slot with the same key, or 0.
func (t *table) after(slot uint32) uint32 {
	if next := t.nodes[slot].next; t.nodes[next].chain == follower {
		return next
	}
	return 0
}

// insert files slot under k: ahead of before, which has that key, or last if
// before is 0.
func (t *table) insert(slot uint32, k key, before uint32) {
	bucket := t.bucket(k)
	link := t.seek(bucket, k)
	first := *link
	n := &t.nodes[slot]
	n.key, n.bucket = k, bucket
	if first == 0 {
		n.chain, n.prev, n.next = 0, slot, slot
		*link = slot
		return
	}
	n.chain, n.next = follower, before
	switch before {
	case 0:
		n.next = first
	case first:
		n.chain, t.nodes[first].chain = t.nodes[first].chain, follower
		*link = slot
	}
	n.prev = t.nodes[n.next].prev
	t.nodes[n.prev].next, t.nodes[n.next].prev = slot, slot
}

func (t *table) remove(slot uint32) {
	n := &t.nodes[slot]
	if n.chain != follower {
		link := &t.buckets[n.bucket]
		for *link != slot {
			link = &t.nodes[*link].chain
			t.steps++
		}
		if n.next == slot {
			*link = n.chain
			return
		}
		*link, t.nodes[n.next].chain = n.next, n.chain
	}
	t.nodes[n.prev].next, t.nodes[n.next].prev = n.next, n.prev
}

// wipe empties the bucket of slot. Wiping every filed slot empties the table,
// in a time that does not depend on its size.
func (t *table) wipe(slot uint32) {
	t.buckets[t.nodes[slot].bucket] = 0
}
