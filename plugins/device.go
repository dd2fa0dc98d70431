package plugins

// DeviceMemory is a range of a GPU's memory, which the host cannot dereference.
type DeviceMemory struct {
	// Pointer is the first byte's address in the process's unified address space.
	Pointer uintptr
	// Len is at least 1.
	Len int
}

// DeviceAccessor is implemented by an Accessor whose hardware also reaches GPU
// memory. Without it, and after any failure of its methods but ErrBusy, such
// memory is copied through the host's and goes in frames.
//
// Regions and operations of both sorts mix freely: a peer does not know which
// memory a token stands for. Completed, Halt and the order of operations cover all.
type DeviceAccessor interface {
	Accessor
	// RegisterDevice is Register for GPU memory. r never has MayAtomic.
	RegisterDevice(mem DeviceMemory, r Rights) (Region, error)
	// PostDevice is Post for a Read or a Write, with local in the place of op.Local,
	// which is nil. Once a Read has completed, a kernel that starts sees its bytes.
	PostDevice(op Operation, local DeviceMemory) error
}

// UserChecker is implemented by a FilePasser that can tell who its peer is. GPU
// memory goes by handle, which exposes a whole allocation, only to a peer that this
// or the handshake's socket shows to be the same user.
type UserChecker interface {
	// SameUser reports whether the kernel has said that the peer runs as our user.
	SameUser() bool
}
