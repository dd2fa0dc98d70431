// Package ucp calls UCX's UCP layer, which it loads at run time. It holds all the
// C and the unsafe code of the plugin, and is empty in a build that cannot load a
// library.
//
// UCX never calls Go: its callbacks are C functions that queue events in C's
// memory. Memory that UCX keeps beyond a call has been pinned by the caller.
package ucp
