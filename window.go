package spindle

import (
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/spindle-go/spindle/internal/engine"
	"github.com/spindle-go/spindle/plugins"
)

// Access is a set of rights that a window gives to peers.
type Access uint8

// The rights, as bits. None implies another.
const (
	// AccessRead allows Get.
	AccessRead = Access(plugins.MayRead)
	// AccessWrite allows Put.
	AccessWrite = Access(plugins.MayWrite)
	// AccessAtomic allows FetchAdd, CompareSwap, Swap and the accumulating calls.
	AccessAtomic = Access(plugins.MayAtomic)
)

// String lists the rights, as in "read|write".
func (a Access) String() string {
	var names []string
	for i, name := range [...]string{"read", "write", "atomic"} {
		if a&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	if names == nil || a > AccessRead|AccessWrite|AccessAtomic {
		return fmt.Sprintf("Access(%d)", uint8(a))
	}
	return strings.Join(names, "|")
}

// Window is memory that peers with its key can read and change, without the
// program taking part. Its methods are safe from many goroutines. A nil or zero
// Window is none, and using it panics.
type Window engine.Window

func (w *Window) engine() *engine.Window { return (*engine.Window)(w) }

// Expose makes mem a window, and keeps it alive until that is closed. With
// AccessAtomic it must start at a multiple of 8, as any whole allocation of 16
// bytes or more does. It may be empty.
func (n *Node) Expose(mem []byte, a Access) (*Window, error) {
	w, err := n.engine.Expose(mem, plugins.Rights(a))
	return (*Window)(w), err
}

// Alloc makes a window of size zero bytes. Peers on shared memory map it, so that
// their operations are plain loads, stores and atomics. There the kernel cannot
// keep rights apart: only the library stops a peer that has AccessWrite or
// AccessAtomic from doing all three. The size is at most 1 TiB.
func (n *Node) Alloc(size int, a Access) (*Window, error) {
	w, err := n.engine.Alloc(size, plugins.Rights(a))
	return (*Window)(w), err
}

// Key returns what a peer gives to [Conn.Attach]. It cannot be guessed, and works
// on any connection to this node until the window is closed.
func (w *Window) Key() []byte { return w.engine().Key() }

// String gives the size and the rights, and neither the key nor the content.
func (w *Window) String() string {
	return fmt.Sprintf("window of %d bytes (%v)", w.engine().Size(), Access(w.engine().Rights()))
}

// GoString is String, so that %#v shows no key either.
func (w *Window) GoString() string { return w.String() }

// Bytes returns the window's memory.
func (w *Window) Bytes() []byte { return w.engine().Bytes() }

// Word returns the 8 bytes at off, for operations that are atomic with those of
// peers. It fails with ErrOutOfRange or ErrMisaligned.
func (w *Window) Word(off int64) (*atomic.Uint64, error) { return w.engine().Word(off) }

// Close takes the window from all peers. When it returns none changes the memory
// any more, and their operations fail with ErrWindowClosed. The memory keeps its
// content and stays valid for as long as the program refers to it; but a change
// that the program itself makes to an Alloc window during Close may be lost.
//
// Close waits up to a second for operations that are under way, so a handler must
// not call it. It is idempotent, and Node.Close implies it.
func (w *Window) Close() error { return w.engine().Close() }
