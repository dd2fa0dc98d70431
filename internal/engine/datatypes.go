package engine

import "sync"

// Datatype is the layout of a message, for the tools.
type Datatype interface {
	String() string
	TypeMap() string
}

// Typed says that messages with a tag and a size have lately had a datatype.
type Typed struct {
	Sent bool // else received
	Tag  uint64
	Size int
	Type Datatype
}

// datatypes remembers the latest of a space, in a table that newer ones overwrite.
type datatypes struct {
	mu    sync.Mutex // a leaf: not Engine.mu, which a driver holds while it spins
	slots *[64]Typed
}

// NoteDatatype remembers t.
func (s *Space) NoteDatatype(t Typed) {
	d := &s.datatypes
	slot := (t.Tag + uint64(t.Size)<<32) * 0x9e3779b97f4a7c15 >> 59 * 2
	if t.Sent {
		slot++
	}
	d.mu.Lock()
	if d.slots == nil {
		d.slots = new([64]Typed)
	}
	d.slots[slot] = t
	d.mu.Unlock()
}

// Datatypes returns what is remembered.
func (s *Space) Datatypes() (all []Typed) {
	d := &s.datatypes
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.slots == nil {
		return nil
	}
	for _, t := range d.slots {
		if t.Type != nil {
			all = append(all, t)
		}
	}
	return all
}
