// Package native loads C libraries at run time, and keeps them from changing what
// the Go runtime relies on.
//
// A library is never unloaded: it may have left threads and exit handlers behind.
// Without cgo, or off Linux, nothing can be loaded and Load says so.
package native

// Library is a shared object that has been loaded.
type Library struct {
	name   string
	handle uintptr
}
