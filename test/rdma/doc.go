// Package rdma kills a peer while memory is open to it: in a rendezvous that
// reads the sender's buffer, and among one-sided operations. It has only tests.
//
// The scenes that need no card are also played on the other plugins. For the
// verbs plugins, go run ./test/vm has a device.
package rdma
