package plugins

import (
	"errors"
	"os"
)

// This file has the two ways in which a link can let a peer at memory. Without
// them, windows, loans and large messages all work through frames.

// FilePasser is implemented by a link whose ends can map the same files. Its
// methods are called while neither half is in use, and never block.
type FilePasser interface {
	// SendFile passes f, which stays the caller's, and returns its number. The
	// peer can take it as soon as it has any frame that is sent later.
	SendFile(f *os.File) (id uint64, err error)
	// RecvFile returns the file with that number, once. The caller closes it. A
	// file may be lost, as when descriptors have run out; the link goes on. It
	// keeps at least 64 that have not been taken. RecvFile may use up a wake-up,
	// so it is not called while the link is armed.
	RecvFile(id uint64) (*os.File, error)
}

// Rights are what a peer may do with memory.
type Rights uint8

// The rights, as bits.
const (
	MayRead Rights = 1 << iota
	MayWrite
	MayAtomic
)

// MaxToken is the size limit of a Region's token.
const MaxToken = 1 << 10

// Accessor is implemented by a link whose hardware reaches into the peer's
// memory. Unless a method says otherwise, it is called while neither half is in
// use, and never waits for the peer.
//
// An armed Accessor also wakes its Waker when an operation completes, and Arm
// returns false if one has that Completed has not counted yet. An operation that
// fails, as one on a closed Region does, never completes: it breaks the link.
type Accessor interface {
	// Limits returns the same on every call.
	Limits() AccessLimits
	// Register opens mem, which is not empty, to this link's peer and no other.
	// It and Region.Close may be called from any goroutine at any time, also
	// during and after Halt and Close, when Register fails.
	Register(mem []byte, r Rights) (Region, error)
	// Post starts an operation, or has no effect. ErrBusy means that one which is
	// under way has to complete first. After any other error the engine uses
	// frames instead. Operations take effect in the order of their posting, except
	// that a Read may see what later ones have written.
	Post(op Operation) error
	// Completed counts the operations that have completed, which they do in order.
	// Then the effect is visible at the peer, and Local is the caller's again.
	Completed() uint64
	// Halt ends all operations and closes all Regions: when it returns, neither
	// side's hardware touches memory that was given to Post or Register. Only
	// Close follows, which implies Halt. Frames that were flushed still arrive.
	Halt()
}

// AccessLimits describe an Accessor.
type AccessLimits struct {
	// MaxBytes is the length of the longest Read or Write.
	MaxBytes int
	// ReadFrom is the length from which a message is better read from its sender's
	// buffer than sent in frames.
	ReadFrom int
}

// Region is memory that a peer's hardware may reach. It keeps the memory alive.
type Region interface {
	// Token is what the peer needs for its operations: 1 to MaxToken bytes.
	Token() []byte
	// Rights are those asked for that the hardware serves. They lack MayAtomic
	// unless its atomics are atomic with the processor's.
	Rights() Rights
	// Close is idempotent. When it returns, the peer touches the memory no more.
	Close() error
}

// OperationKind says what an Operation does.
type OperationKind uint8

// The kinds. The last two work on an aligned 64-bit word, and leave its old value
// in the 8 bytes of Local, little-endian.
const (
	Read        OperationKind = iota + 1 // into Local
	Write                                // from Local
	FetchAdd                             // adds Operand
	CompareSwap                          // stores Operand if the word equals Compare
)

// Operation is one access to a Region of the peer's.
type Operation struct {
	Kind OperationKind
	// Token is the peer's word, so it may be malformed. It is not kept.
	Token []byte
	// Offset counts from the start of the Region.
	Offset int64
	// Local is not empty, and is the link's until the operation has completed.
	Local            []byte
	Operand, Compare uint64
}

// ErrBusy is Post's answer when it has no room.
var ErrBusy = errors.New("plugins: too many operations are under way")
