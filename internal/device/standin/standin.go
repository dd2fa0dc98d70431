// Package standin is a device.Driver over host memory, for tests without a GPU.
// It is as awkward as the contract allows:
//
//   - Its device addresses fault if the host uses them, and are reused at once.
//   - A copy moves no byte before it, or a later one, is waited for or polled twice.
//   - Fresh memory is not zero, and a failed copy has moved half of its bytes.
//   - On Linux a handle opens its allocation in any process of the user but its own.
//
// A call that breaks the contract fails, and Close reports it, as it does leaks.
package standin

import (
	"errors"
	"fmt"
	"sync"

	"github.com/spindle-go/spindle/internal/device"
)

// Call names something that a Driver counts, and can be made to fail.
type Call int

// The calls. End is the end of a copy, whose start is ToHost, ToDevice or Move.
const (
	Alloc Call = iota
	AllocHost
	ToHost
	ToDevice
	Move
	End
	Export
	Open
	Unmap
	calls
)

// Stats are what a Driver has been asked, and what it holds.
type Stats struct {
	// Calls includes those that failed. Bytes counts what copies were started with.
	Calls, Bytes [calls]int
	// What exists now.
	Allocations, Mappings, Copies, PinnedBytes int
	// FreedWhileMapped counts the allocations that another process still had open
	// when they were freed, which CUDA leaves undefined.
	FreedWhileMapped int
}

// maxMisuses bounds what Close lists.
const maxMisuses = 16

// Driver is one make-believe device. It runs no goroutine.
type Driver struct {
	mu       sync.Mutex
	released sync.Cond // of a Hold
	holds    int
	regions  map[uintptr]*region // by base
	pinned   map[*byte][]byte    // by first byte
	queue    []*transfer         // not ended yet, oldest first
	faults   [calls]fault
	stats    Stats
	misuses  []error
}

var _ device.Driver = (*Driver)(nil)

type fault struct {
	after int
	err   error
}

// New returns a device with nothing allocated.
func New() *Driver {
	d := &Driver{regions: map[uintptr]*region{}, pinned: map[*byte][]byte{}}
	d.released.L = &d.mu
	return d
}

// Fail lets that many more calls of c pass, and fails all later ones with err. A
// nil err ends that.
func (d *Driver) Fail(c Call, after int, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.faults[c] = fault{after, err}
}

// Stats returns the counts so far.
func (d *Driver) Stats() Stats {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.stats
}

// Close frees everything, and reports what was left and each misuse.
func (d *Driver) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	errs := d.misuses
	if s := d.stats; len(d.regions)+s.Copies+s.PinnedBytes > 0 {
		errs = append(errs, fmt.Errorf("standin: leaked %d allocations, %d mappings, %d copies and %d pinned bytes",
			s.Allocations, s.Mappings, s.Copies, s.PinnedBytes))
	}
	for _, t := range d.queue {
		t.ended, t.err = true, errors.New("standin: the driver is closed")
	}
	d.queue, d.misuses = nil, nil
	for _, r := range d.regions {
		errs = append(errs, d.drop(r))
	}
	for _, mem := range d.pinned {
		errs = append(errs, d.unpin(mem))
	}
	return errors.Join(errs...)
}

// count records a call, and returns the error that it is to fail with.
func (d *Driver) count(c Call) error {
	d.stats.Calls[c]++
	if f := &d.faults[c]; f.after > 0 {
		f.after--
		return nil
	}
	return d.faults[c].err
}

func (d *Driver) misuse(format string, args ...any) error {
	err := fmt.Errorf("standin: misuse: "+format, args...)
	if len(d.misuses) < maxMisuses {
		d.misuses = append(d.misuses, err)
	}
	return err
}
