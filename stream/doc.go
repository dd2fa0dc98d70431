// Package stream gives a [net.Conn] and a [net.Listener] over Spindle, so that
// net/http, gRPC and other programs written for sockets run over it unchanged.
//
// Many streams share one connection, and each has flow control of its own. The
// package keeps these invariants:
//
//   - A Read receives for itself. Bytes that nobody reads yet wait in the
//     connection's budget, and no more of them than the stream's window.
//   - The windows together may exceed that budget. A sender that the budget holds
//     up has the receiver move unread bytes out of it, into their streams, so
//     stalled streams never stall another.
//   - Each direction of a stream has exactly one last message, and the other side
//     receives up to it even after Close. So nothing of a closed stream stays
//     queued, and only that message is ever reported as [io.EOF].
//   - The package closes only the connections that [Dial] has made.
package stream
