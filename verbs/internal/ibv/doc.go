// Package ibv binds the part of libibverbs that the verbs plugins use, and
// chooses their device, port and GID.
//
// The library is loaded at run time, and the structures of its stable ABI are
// declared in abi.go, so a build needs no headers and a binary links only libc.
//
// The card is given only memory that is registered, and a [Region] pins its
// memory until it is closed. Objects are closed in the reverse order of their
// making. Every Close is idempotent and accepts a nil receiver, but must not
// overlap another call on the same object.
package ibv
