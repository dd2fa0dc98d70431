package shared

import (
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"time"
)

// View is a peer's Block. Whoever touches Data calls a method afterwards, which
// keeps the mapping alive until then.
type View struct {
	// Data is the memory behind the header.
	Data []byte

	header  *header
	seat    *seat
	retired atomic.Bool
	span    []byte
}

// Open maps f, which is said to be a Block of size bytes and stays the caller's.
// Writes are counted on the given seat.
func Open(f *os.File, size int, writable bool, seat uint8) (*View, error) {
	if size <= 0 || size > MaxBytes {
		return nil, fmt.Errorf("a shared block of %d bytes", size)
	}
	n := spanOf(size)
	if err := reserve(n); err != nil {
		return nil, err
	}
	span, err := mapFile(f, n, writable)
	if err != nil {
		unreserve(n)
		return nil, err
	}
	h := headerOf(span)
	return &View{Data: span[pageBytes:][:size:size], header: h, seat: &h.seats[seat%seatCount], span: span}, nil
}

// Live reports whether what has just been read from Data was the Block's.
// It also keeps that read ahead of later ones.
func (v *View) Live() bool {
	if runtime.GOARCH != "amd64" {
		var fence atomic.Uint32
		fence.Store(1) // no earlier load passes this, and the load below does not
	}
	return v.header.open.Load() == 1 && !v.retired.Load()
}

// Enter reports whether Data may be written. If so, Leave follows.
func (v *View) Enter() bool {
	if v.seat.Add(1)&closing == 0 && !v.retired.Load() {
		return true
	}
	v.Leave()
	return false
}

// Leave reports whether the write counts. If not, it took so long that the owner
// has stopped waiting, and only a part of it may have arrived.
func (v *View) Leave() bool {
	counts := v.seat.Add(^uint64(0))&abandoned == 0
	runtime.KeepAlive(v)
	return counts
}

// Return tells the owner of a loan that it is free again.
func (v *View) Return() { v.header.returns.Add(1) }

// Close unmaps a view that nobody uses any more.
func (v *View) Close() { release(v.span) }

func release(span []byte) {
	unmap(span)
	unreserve(len(span))
}

// Retire gives up a view that other goroutines may be using, so that they need no
// lock. The Block's memory goes as soon as their writes have ended, if that is
// soon, and the rest when they no longer have the view.
func (v *View) Retire() {
	v.retired.Store(true)
	if v.seat.vacate(time.Now().Add(Patience)) {
		_ = clearOver(v.span) // on failure the memory goes with the addresses
	}
	runtime.AddCleanup(v, release, v.span)
}
