// Package onesided tests windows and loans through the public API: between real
// processes on every plugin, and between two nodes of one process on a card in
// software, which also carries the tests of the rendezvous by RDMA read.
package onesided
