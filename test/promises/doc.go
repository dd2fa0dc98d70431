// Package promises holds Spindle to what it promises, with real processes, on
// every plugin and through the public API alone. It has only tests: one file for
// each promise, and one each for handlers, Accept, spaces and the further calls.
//
// The flag -long adds the tests that need gigabytes of memory, and -seed changes
// the choices of the random ones.
package promises
