// Package device is what the engine knows of GPU memory: a Driver that copies
// it, and a Buffer that names a range of it. The host never dereferences a
// device address, and no Go slice or pointer holds one.
package device

// MaxHandle is the size limit of an Allocation's handle, and MaxDomain that of a
// Driver's domain.
const (
	MaxHandle = 256
	MaxDomain = 128
)

// Driver reaches the memory of one device. Its methods, and those of its copies,
// may be called on any thread, several at once. It is comparable, and stays
// usable while any node has been given one of its buffers.
type Driver interface {
	// AllocHost returns n > 0 bytes of pinned host memory, outside Go's heap.
	AllocHost(n int) ([]byte, error)
	// FreeHost takes back a whole result of AllocHost that no copy is using.
	FreeHost(mem []byte) error

	// ToHost, ToDevice and Move start a copy of at least one byte, and do not wait
	// for it. The host's side lies within a result of AllocHost. Copies take effect
	// and end in the order of their starts. After an error nothing is under way.
	ToHost(dst []byte, src uintptr) (Copy, error)
	ToDevice(dst uintptr, src []byte) (Copy, error)
	// Either side of Move may lie in an allocation that Open has mapped.
	Move(dst, src uintptr, n int) (Copy, error)

	// Domain is the same for drivers that may be able to open each other's handles,
	// as those of one host are. It never changes, and is empty if there are none.
	Domain() string
	// Export describes the allocation that holds the n bytes at p, and fails if no
	// single one does, or it cannot be shared. There is nothing to undo: the handle
	// opens the whole allocation until that is freed. An allocation always has the
	// same handle, and no later one has it, even at the same address.
	Export(p uintptr, n int) (Allocation, error)
	// Open maps another process's allocation, and returns where, and its true size.
	// The handle is a peer's word, so it may be malformed, stale or this process's
	// own. One that is open already may be opened again; each Open has its Unmap.
	// A mapping is safe to copy to and from until then, also if its owner has died:
	// such a copy succeeds or fails, and ends.
	Open(handle []byte) (base uintptr, size int, err error)
	// Unmap undoes an Open whose mapping no copy is using.
	Unmap(base uintptr) error
}

// Allocation is a whole allocation of device memory, as its owner sees it.
type Allocation struct {
	// Handle is 1 to MaxHandle bytes for another process's Open.
	Handle []byte
	Base   uintptr
	Size   int
}

// Copy is a copy under way. One goroutine at a time asks about it, until it has
// been told of the end. Then the copy touches neither side any more, even if it
// has failed, and the driver may reuse the value.
type Copy interface {
	// Poll reports whether the copy has ended and, if so, how. It never blocks.
	Poll() (ended bool, err error)
	// Wait blocks until the copy has ended.
	Wait() error
}
