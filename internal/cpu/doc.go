// Package cpu holds the few processor instructions that Go does not expose.
// Each has a portable twin, which the purego build tag selects everywhere.
//
// Invariant: the assembly touches only the bytes of the slices that it is
// given, and prefetches, which cannot fault.
package cpu

// LineBytes is the size of a cache line, as far as layouts are concerned.
const LineBytes = 64
