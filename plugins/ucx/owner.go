//go:build cgo && linux && (amd64 || arm64)

package ucx

import (
	"fmt"
	"sync/atomic"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/internal/bridge"
	"github.com/spindle-go/spindle/plugins/ucx/internal/ucp"
)

// Where UCX emulates a put or a get, its target checks nothing and uses the address
// that it is sent. This file does that job instead, with the checks of a card.

const wordBytes = 8

// owner has our memory, and the peer's operations on it.
type owner struct {
	regions map[uint64]*region
	serial  uint64 // of the last region; none is used twice

	queue [bridge.MaxOperations]request // by number
	next  uint16
	// moving has the region of each transfer, by the peer's id.
	moving [bridge.MaxOperations]*region
	// No request is begun while a write is moving, or ever after a refusal.
	writing, refused bool
	writer           int
}

type request struct {
	note
	data   []byte // lies in buffer; nil in a free place of the queue
	buffer int
}

func (e *endpoint) acceptRequest(r request) {
	o := &e.owner
	place := &o.queue[r.number%bridge.MaxOperations]
	if r.number-o.next >= bridge.MaxOperations || place.data != nil {
		e.violation(fmt.Errorf("request %d is not due, with %d served", r.number, o.next))
		return
	}
	*place = r
	e.serveQueue()
}

func (e *endpoint) serveQueue() {
	for o := &e.owner; !o.writing && !o.refused; o.next++ {
		r := &o.queue[o.next%bridge.MaxOperations]
		if r.data == nil {
			return
		}
		if o.refused = !e.serve(r.note, r.data); o.refused {
			e.tell(note{kind: noteRefused, id: r.id}, nil)
		}
		e.worker.Release(r.buffer)
		r.data = nil
	}
}

// serve does or begins what n asks for, unless that is not allowed.
func (e *endpoint) serve(n note, data []byte) bool {
	o := &e.owner
	r := o.regions[n.region]
	mem := r.reach(n)
	if mem == nil || o.moving[n.id] != nil {
		return false
	}
	var result []byte
	switch {
	case len(mem) > maxInline:
		o.moving[n.id] = r
		r.transfers++
		o.writing, o.writer = n.kind == plugins.Write, int(n.id)
		e.worker.Tagged(bridge.MaxOperations+int(n.id), o.writing, n.tag(), mem)
		return true
	case n.kind == plugins.Read:
		result = mem
	case n.kind == plugins.Write:
		if len(data) != len(mem) {
			return false
		}
		copy(mem, data)
	default:
		word := ucp.Word(mem)
		if word == nil {
			return false
		}
		var old [wordBytes]byte
		result = le.AppendUint64(old[:0], update(word, n))
	}
	e.tell(note{kind: noteDone, id: n.id}, result)
	return true
}

// update does an atomic operation, and returns the word's old value.
func update(word *uint64, n note) uint64 {
	if n.kind == plugins.FetchAdd {
		return atomic.AddUint64(word, n.operand) - n.operand
	}
	for {
		if old := atomic.LoadUint64(word); old != n.compare || atomic.CompareAndSwapUint64(word, old, n.operand) {
			return old
		}
	}
}

// transferred is called when the bytes of the peer's operation have moved.
func (e *endpoint) transferred(id int) {
	o := &e.owner
	o.moving[id].transfers--
	o.moving[id] = nil
	e.tell(note{kind: noteDone, id: uint8(id)}, nil)
	if o.writing && o.writer == id {
		o.writing = false
		e.serveQueue()
	}
}
