// Package actors is Spindle's control plane. A node actor supervises one actor
// per plugin, listener and connection, and one that publishes events. They own
// sockets, handshakes, timers, failure and close; no user's message meets them.
// Programs use them through the root package.
//
// [Node], [Listener] and [Conn] are handles on those actors, safe from any
// goroutine. An actor that panics is stopped, never restarted, and releases all
// that it owns on the way, as it does when a user stops it. Users' code runs
// only in the event actor, and I/O that can block runs in goroutines that report
// back, so one connection never waits for another.
package actors
