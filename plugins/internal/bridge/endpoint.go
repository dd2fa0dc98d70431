// Package bridge makes a link of an endpoint of a communication library, such as
// UCX or libfabric. It adds what those leave open: order, a bound on what is in
// flight, frames of any size, word of the peer's end, a doorbell for a library
// that has none, and the pinning of Go memory.
//
// Every link has an endpoint of its own. Destroying one is the only way in which
// these libraries end an operation for certain, and a peer that dies or misbehaves
// then takes no other connection with it. One lock serves each link, so an endpoint
// is called by one goroutine at a time, though not always on the same thread.
package bridge

import (
	"time"

	"github.com/spindle-go/spindle/plugins"
)

const (
	// Slots is the most packets that a peer which keeps to the protocol has on
	// their way to an endpoint, or delivered and not yet released.
	Slots = window + spare
	// HeadBytes is the length of the longest head that Endpoint.Send is given.
	HeadBytes = packetHead + recordHead
	// MaxOperations is the most operations that are under way on an endpoint.
	MaxOperations = 32
)

// Endpoint is a library's way to one peer. It carries packets reliably, in any
// order. No method waits for the peer.
type Endpoint interface {
	// Traits returns the same on every call.
	Traits() Traits
	// Address is what the peer's Connect needs.
	Address() ([]byte, error)
	// Connect is called once, before any method below but Close. The address is
	// the peer's word.
	Connect(address []byte) error

	// Send takes one packet, which is head and then body, and keeps neither. Held
	// means that it gets on only while Poll is called; Full, that Poll has to
	// make room first, or that the endpoint is broken.
	Send(head, body []byte) plugins.Result
	// Sending reports whether a packet that was Held still needs Poll.
	Sending() bool
	// Poll returns the next event. If none waits, it lets the library make
	// progress once. An error is final, and comes after the events before it.
	Poll() (Event, error)
	// Release gives back the buffer of a Packet event. They return in any order.
	Release(id int)
	// Rest prepares for a time without Poll. False means that Poll has work now.
	// Otherwise Poll is called again when Traits.Descriptor is readable, and after
	// limit at the latest unless that is 0. Without a descriptor the bridge's
	// doorbell tells of packets, and of the peer's operations.
	Rest() (limit time.Duration, ok bool)

	// Close destroys the endpoint, once, after all its regions have been closed.
	// From then on the library touches no memory that it was given.
	Close() error
}

// Traits describe an Endpoint.
type Traits struct {
	// MaxPacket is the length of the longest packet: 256 B to 1 MiB. The two sides
	// keep to the smaller.
	MaxPacket int
	// Descriptor can be polled for reading, or is -1.
	Descriptor int
	// Access is zero unless the endpoint is a Memory that works.
	Access plugins.AccessLimits
	// LateWrites says that the library may finish, during a later Poll, a write or
	// read that it had begun when the region was closed, and may never answer one
	// that comes after. The bridge then first gets the peer's word that it has stopped.
	LateWrites bool
}

// Event is what Poll has found.
type Event struct {
	Kind EventKind
	// ID is for Release if this is a Packet, and that given to Post if it is Done.
	ID int
	// Data is a Packet, valid until its Release.
	Data []byte
}

// EventKind says what an Event is.
type EventKind uint8

// The kinds.
const (
	None   EventKind = iota
	Packet           // a packet has arrived
	Done             // an operation has completed, and its effect is visible at the peer
)

// Memory is implemented by an Endpoint that reaches into its peer's memory. The
// bridge pins all that it passes here, for as long as the library has it.
type Memory interface {
	// Register is that of [plugins.Accessor]. The region's token has at most
	// MaxToken bytes. Its Close is called once, under the link's lock, and an error
	// from it breaks the link.
	Register(mem []byte, r plugins.Rights) (plugins.Region, error)
	// Post is that of [plugins.Accessor], and keeps its order, by answering
	// ErrBusy if it must. Operations may complete in any order; one that fails
	// makes Poll fail. id is below MaxOperations, and not in use. The bridge has
	// checked op against the length and rights that the peer states for the
	// region, but the token is the peer's word.
	Post(id int, op plugins.Operation) error
}

// MaxToken is the size limit of the token of a Memory's region.
const MaxToken = plugins.MaxToken - tokenHead
