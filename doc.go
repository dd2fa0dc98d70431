// Package spindle moves tagged messages between processes at the speed of the
// hardware: through shared memory on one host and RDMA or TCP between hosts,
// chosen per connection behind one API.
//
// A process opens a [Node], which listens and dials. A [Conn] sends messages,
// each with a [Tag], and receives those that a [Match] selects:
//
//	node, err := spindle.Open(spindle.Config{})
//	conn, err := node.Dial(ctx, "localhost:7000")
//	err = conn.Send(ctx, 1, []byte("ping"))
//	status, err := conn.Recv(ctx, spindle.Match{Tag: 2}, buf)
//
// Each message is received exactly once and whole. Of two messages on one
// connection that a receive could match it gets the earlier, and of two receives
// that a message could match the earlier gets it. A call that returns its
// context's error had no effect. Memory stays bounded, a dead peer is an error
// and never a hang, and every method is safe from many goroutines.
//
// Connections, listeners and plugins are Proto.Actor actors, which own their
// life cycle. Messages bypass them: a caller that would block polls the
// transport itself.
package spindle
