// Package datagram makes reliable links out of one unreliable port, which all of
// a node's links share.
//
// A link cuts its frames into numbered datagrams and keeps each until the peer
// has acknowledged it. It takes a frame only if the peer has promised room for
// all of it, so what was taken can arrive while neither engine runs. A datagram
// is copied out of the port as soon as it is seen, so a link that nobody reads
// holds up no other.
//
// One lock guards a port and all its links. Whoever polls a link serves them
// all. Two goroutines stand in when nobody does: one sleeps on the port, and one
// on a timer that is set only while something is due.
package datagram

// Port sends and receives datagrams. It may lose, repeat and reorder them, but
// never changes one. Its methods and those of its routes are called by one
// goroutine at a time, except where they say otherwise. An error from Push,
// Receive, Notify or Wait is final.
type Port interface {
	// Limits may be called at any time, and always returns the same.
	Limits() Limits
	// Address is what a peer passes to Route. It may be called at any time.
	Address() []byte
	// Route leads to the port that has this address, which is not to be trusted.
	// It may block for a while, and may be called at any time.
	Route(address []byte) (Route, error)
	// Push sends what the routes have queued.
	Push() error

	// Pending is a cheap guess at whether Receive would find something. It may be
	// called at any time. A wrong answer costs time, and nothing else.
	Pending() bool
	// Receive hands some of the datagrams that have arrived to deliver, which does
	// not keep them. It reports whether more may be waiting.
	Receive(deliver func(datagram []byte)) (more bool, err error)

	// Notify makes Wait return once, for the next datagram that arrives.
	Notify() error
	// Wait runs beside the other methods. It may return without cause.
	Wait() error
	// Interrupt makes Wait fail, now and later. It may be called at any time.
	Interrupt()

	// Close is called when the routes are closed and Wait has returned.
	Close() error
}

// Route is the way from a port to one other.
type Route interface {
	// Queue copies a datagram for the next Push. False means that the port has no
	// room just now.
	Queue(datagram []byte) bool
	// Close does not hold back what has been queued.
	Close()
}

// Limits are the sizes of a port.
type Limits struct {
	// MTU is the largest datagram in bytes, from MinMTU to MaxMTU.
	MTU int
	// Depth is how many datagrams can wait for Receive. Further ones are lost.
	Depth int
}

// The range of Limits.MTU, which is that of InfiniBand.
const (
	MinMTU = 256
	MaxMTU = 4096
)
