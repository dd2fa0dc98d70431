// Package watch reports, once per request, that a raw descriptor is ready.
//
// It serves descriptors that are kept out of Go's netpoller, which would wake a
// thread for every packet even while a goroutine spins on the socket. A
// descriptor here costs nothing between its report and the next Watch.
//
// The caller serialises Watch, Forget and Harvest. Close may race with them.
package watch

import (
	"fmt"
)

// Set is a set of watched descriptors, with one goroutine that waits for them.
type Set struct{ impl *native }

// New starts a Set. Its goroutine calls ready when Harvest has something to
// report, unless another goroutine's Harvest gets there first. ready must call
// Harvest, and may block briefly.
func New(ready func()) (*Set, error) {
	impl, err := newNative(ready)
	if err != nil {
		return nil, fmt.Errorf("create a set of watched descriptors: %w", err)
	}
	return &Set{impl}, nil
}

// Watch has Harvest report fd once, when it is readable or has hung up or, if
// write is set, is writable; also if that is so already. It replaces the
// earlier Watch of fd.
func (s *Set) Watch(fd int, write bool) error {
	if err := s.impl.watch(fd, write); err != nil {
		return fmt.Errorf("watch descriptor %d: %w", fd, err)
	}
	return nil
}

// WatchEach is Watch for reading that may outlast a report, and then reports
// each further arrival of bytes, read or not. That spares two system calls per
// wake-up. It ends when fd hangs up.
func (s *Set) WatchEach(fd int) error {
	if err := s.impl.watchEach(fd); err != nil {
		return fmt.Errorf("watch descriptor %d: %w", fd, err)
	}
	return nil
}

// Standing reports whether the watch of fd, which Harvest has reported, goes on.
func (s *Set) Standing(fd int) bool { return s.impl.standing(fd) }

// Forget must be called before a descriptor that was ever watched is closed.
// Afterwards Harvest does not report it.
func (s *Set) Forget(fd int) { s.impl.forget(fd) }

// Harvest calls fired for every watched descriptor that is ready. It neither
// blocks nor allocates. fired may call Watch and Forget.
func (s *Set) Harvest(fired func(fd int)) { s.impl.harvest(fired) }

// Close waits for the goroutine, so the caller must hold no lock that ready
// takes. Afterwards Watch fails and the other methods do nothing.
func (s *Set) Close() { s.impl.close() }
