package shared

import (
	"os"
	"runtime"
	"sync"
	"time"
)

var pageBytes = os.Getpagesize()

// spanOf is the length of the file and mapping for size bytes.
func spanOf(size int) int { return pageBytes + (size+pageBytes-1)/pageBytes*pageBytes }

// Block is shared memory as its owner has it. It is mapped over the inside of an
// object on Go's heap. So once private memory has taken its place, the collector
// frees it when the program's last slice of it has gone.
type Block struct {
	// Data is the memory behind the header.
	Data []byte
	// File is what peers map. It is nil after CloseFile.
	File *os.File

	object *byte // on the heap, around span
	span   []byte
	header *header
}

// mapped keeps the blocks alive that may still be shared. The collector must never
// put another object where a peer can write.
var mapped sync.Map

// New makes a Block of size zero bytes. Unless writable is set, the kernel keeps
// peers from changing it.
func New(size int, writable bool) (*Block, error) {
	n := spanOf(size)
	if err := reserve(n); err != nil {
		return nil, err
	}
	b := &Block{}
	mapped.Store(b, nil)
	err := b.create(n, writable)
	if err != nil {
		if b.span == nil {
			b.forget(n)
		} else {
			_ = b.Discard() // the first failure is the one to report
		}
		return nil, err
	}
	b.header, b.Data = headerOf(b.span), b.span[pageBytes:][:size:size]
	b.header.open.Store(1)
	return b, nil
}

func (b *Block) forget(n int) {
	b.CloseFile()
	mapped.Delete(b)
	unreserve(n)
}

// CloseFile gives up the descriptor, if no further peer is to map the block.
func (b *Block) CloseFile() {
	if b.File != nil {
		b.File.Close()
		b.File = nil
	}
}

// Returns counts the calls of View.Return.
func (b *Block) Returns() uint64 { return b.header.returns.Load() }

// Keep shuts peers out, and makes the memory private with the content that it has
// when their last writes have ended. The block must still have its File.
func (b *Block) Keep() error {
	h := b.header
	h.open.Store(0)
	for i := range h.seats {
		h.seats[i].Or(closing)
	}
	deadline := time.Now().Add(Patience)
	for i := range h.seats {
		h.seats[i].vacate(deadline)
		h.seats[i].Or(abandoned)
	}
	defer b.CloseFile()
	if err := copyOver(b.span, b.File); err != nil {
		return err
	}
	// The copy is a mapping of its own, which can go only once nobody has its
	// content. If that fails, the heap still gets private pages back.
	n := len(b.span)
	heapName() // now, so that the finalizer opens no file after the node has closed
	runtime.SetFinalizer(b.object, func(object *byte) {
		if rejoinHeap(wholePages(object, n)) == nil {
			unreserve(n)
		}
	})
	mapped.Delete(b)
	return nil
}

// Discard makes the memory private and zero. Peers keep what it held.
func (b *Block) Discard() error {
	b.CloseFile()
	err := rejoinHeap(b.span)
	if err == nil {
		b.forget(len(b.span))
	}
	return err
}
