// Package rawio sends and receives on a socket without waiting, allocating or
// telling the Go scheduler. It exists on Linux only.
//
// Invariant: no call here can sleep, whatever the socket's flags, which a peer
// may share. The kernel uses a slice within its length and only during the call.
package rawio
