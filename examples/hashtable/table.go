package main

import (
	"fmt"

	"github.com/spindle-go/spindle"
)

// table is the server's side, for one goroutine. A key stays in its slot until it
// is deleted, so a reader cannot miss it by looking during a move.
type table struct{ window *spindle.Window }

func newTable(node *spindle.Node, buckets int) (table, error) {
	window, err := node.Alloc(buckets*bucketSize, spindle.AccessRead)
	if err != nil {
		return table{}, err
	}
	for i := range buckets * bucketSlots {
		*slotAt(window.Bytes(), i) = newSlot("", "")
	}
	return table{window}, nil
}

// set is plain stores: it takes no lock, and tells nobody.
func (t table) set(key, value string) error {
	if key == "" || len(key)+len(value) > maxEntry {
		return fmt.Errorf("set %.32q: want a key, and at most %d bytes with its value", key, maxEntry)
	}
	s, _ := t.find(key)
	if s == nil {
		return fmt.Errorf("set %q: its bucket is full: make the table larger", key)
	}
	*s = newSlot(key, value)
	return nil
}

func (t table) delete(key string) {
	if s, found := t.find(key); found {
		*s = newSlot("", "")
	}
}

// find returns the key's slot, else an empty one of its bucket, else nil.
func (t table) find(key string) (s *slot, found bool) {
	mem := t.window.Bytes()
	bucket := mem[bucketOffset(key, int64(len(mem))):]
	for i := range bucketSlots {
		switch held, _, _ := slotAt(bucket, i).entry(); string(held) {
		case key:
			return slotAt(bucket, i), true
		case "":
			s = slotAt(bucket, i)
		}
	}
	return s, false
}
