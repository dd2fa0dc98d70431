// Package remote carries Proto.Actor messages between processes, in place of
// Proto.Actor's gRPC remote. After [Start], a PID with another node's address
// works like a local one:
//
//	r, err := remote.Start(node, "127.0.0.1:7000")
//	echo := actor.NewPID("127.0.0.1:7001", "echo")
//	reply, err := node.System().Root.RequestFuture(echo, message, time.Second).Result()
//
// Protobuf messages need no registration, and a [Codec] carries others.
//
// The invariants:
//
//   - An address has one route at a time, and a route one queue and one
//     connection, so what one sender sends to one PID keeps its order.
//   - Nothing is sent twice. What was on its way when a connection was lost may
//     be gone; whatever else cannot be delivered is a counted dead letter.
//   - Sending never waits for a peer, and what is queued for each is bounded.
//   - A watch ends in exactly one Terminated, unless it is taken back or its
//     watcher stops first.
//   - A peer cannot reach the node's own actors, nor take a route that is in use.
//   - Users' code (codecs, mailboxes, subscribers) runs under no lock of ours.
package remote
