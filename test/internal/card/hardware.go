package card

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/spindle-go/spindle/plugins"
)

// stepBytes is how much is copied at once. A Region may close between two steps.
const stepBytes = 32 << 10

var rightFor = [...]plugins.Rights{
	plugins.Read: plugins.MayRead, plugins.Write: plugins.MayWrite,
	plugins.FetchAdd: plugins.MayAtomic, plugins.CompareSwap: plugins.MayAtomic,
}

func isAtomic(kind plugins.OperationKind) bool { return rightFor[kind] == plugins.MayAtomic }

// serve is the link's hardware. It holds p.mu, except while it waits.
func (l *link) serve() {
	p := l.p
	p.mu.Lock()
	defer p.mu.Unlock()
	for !l.halted && l.broken == nil {
		if len(l.queue) == 0 || p.allowed == 0 {
			p.changed.Wait()
			continue
		}
		if p.allowed > 0 {
			p.allowed--
		}
		w := l.queue[0]
		if err := l.perform(w); err != nil {
			l.fault(err)
		} else if l.linger() {
			l.queue = append(l.queue[:0], l.queue[1:]...)
			l.completed++
			p.counts.Done[w.Kind]++
			p.counts.Bytes[w.Kind] += len(w.Local)
			l.wake()
		}
	}
}

// linger lets others run, and reports whether the link still works. One time in
// 64 it takes long enough for the engine to go to sleep.
func (l *link) linger() bool {
	l.p.mu.Unlock()
	if n := l.random.IntN(64); n == 0 {
		time.Sleep(100 * time.Microsecond)
	} else {
		for range n % 3 {
			runtime.Gosched()
		}
	}
	l.p.mu.Lock()
	return !l.halted
}

func (l *link) perform(w work) error {
	for at := 0; at < len(w.Local) && l.linger(); at += stepBytes {
		mem, err := l.reach(w)
		if err != nil {
			return err
		}
		end := min(at+stepBytes, len(mem))
		switch w.Kind {
		case plugins.Read:
			copy(w.Local[at:], mem[at:end])
		case plugins.Write:
			copy(mem[at:end], w.Local[at:])
		default:
			// reach has checked that these are 8 aligned bytes.
			binary.LittleEndian.PutUint64(w.Local, modify((*atomic.Uint64)(unsafe.Pointer(&mem[0])), w.Operation))
		}
	}
	return nil
}

func modify(word *atomic.Uint64, op plugins.Operation) (old uint64) {
	if op.Kind == plugins.FetchAdd {
		return word.Add(op.Operand) - op.Operand
	}
	for {
		if old = word.Load(); old != op.Compare || word.CompareAndSwap(old, op.Operand) {
			return old
		}
	}
}

// reach returns the peer's bytes that w concerns, if it may have them.
func (l *link) reach(w work) ([]byte, error) {
	r := l.p.regions[w.region]
	switch {
	case r == nil || r.owner.id != l.peer:
		return nil, fmt.Errorf("card: the peer has no open region %d", w.region)
	case r.rights&rightFor[w.Kind] == 0:
		return nil, fmt.Errorf("card: region %d does not allow operations of kind %d", r.id, w.Kind)
	case w.Offset < 0 || w.Offset > int64(len(r.mem)-len(w.Local)):
		return nil, fmt.Errorf("card: %d bytes at %d are outside region %d", len(w.Local), w.Offset, r.id)
	case isAtomic(w.Kind) && uintptr(unsafe.Pointer(&r.mem[w.Offset]))%8 != 0:
		return nil, fmt.Errorf("card: offset %d of region %d is misaligned", w.Offset, r.id)
	}
	return r.mem[w.Offset:][:len(w.Local)], nil
}

// fault breaks both ends, as a remote access error does to a queue pair.
func (l *link) fault(err error) {
	l.p.counts.Faults++
	for _, end := range []*link{l, l.p.links[l.peer]} {
		if end != nil && end.broken == nil {
			end.broken = err
			end.wake()
		}
	}
}
