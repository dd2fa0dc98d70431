package standin

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// junk fills the start of fresh memory. The rest stays untouched, and so costs nothing.
const junk, junkBytes = 0xdb, 1 << 20

// region is an allocation of this process's, or a mapping of another's.
type region struct {
	owner  *Driver
	base   uintptr
	bytes  []byte
	file   *os.File // nil where there are no handles
	handle string
	opens  int // 0 for an allocation
}

func spoil(mem []byte) {
	for i := range min(len(mem), junkBytes) {
		mem[i] = junk
	}
}

func anonymous(n int) ([]byte, error) {
	return unix.Mmap(-1, 0, n, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
}

// Alloc returns the address of n > 0 bytes of device memory.
func (d *Driver) Alloc(n int) (uintptr, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n <= 0 {
		return 0, d.misuse("Alloc of %d bytes", n)
	}
	if err := d.count(Alloc); err != nil {
		return 0, err
	}
	r, err := create(n)
	if err != nil {
		return 0, fmt.Errorf("standin: allocate %d bytes: %w", n, err)
	}
	spoil(r.bytes)
	d.adopt(r)
	d.stats.Allocations++
	return r.base, nil
}

// Free takes back a result of Alloc that no copy is using.
func (d *Driver) Free(p uintptr) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	r := d.regions[p]
	switch {
	case r == nil || r.opens > 0:
		return d.misuse("Free of %#x, which Alloc did not return", p)
	case d.inUse(r.bytes):
		return d.misuse("Free of %#x during a copy", p)
	case r.mappedElsewhere():
		d.stats.FreedWhileMapped++
	}
	return d.drop(r)
}

// Check reports whether one allocation of this device holds the n bytes at p.
func (d *Driver) Check(p uintptr, n int) error {
	_, _, err := d.own(p, n)
	return err
}

func (d *Driver) own(p uintptr, n int) (*region, []byte, error) {
	r, mem, err := locate(p, n)
	if err == nil && r.owner != d {
		return nil, nil, fmt.Errorf("%#x is on another device", p)
	}
	return r, mem, err
}

func (d *Driver) adopt(r *region) {
	r.owner = d
	place(r)
	d.regions[r.base] = r
}

func (d *Driver) drop(r *region) error {
	if r.opens == 0 {
		d.stats.Allocations--
	}
	d.stats.Mappings -= r.opens
	delete(d.regions, r.base)
	displace(r)
	err := unix.Munmap(r.bytes)
	if r.file != nil {
		err = errors.Join(err, r.file.Close())
	}
	return err
}

// AllocHost implements device.Driver.
func (d *Driver) AllocHost(n int) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n <= 0 {
		return nil, d.misuse("AllocHost of %d bytes", n)
	}
	if err := d.count(AllocHost); err != nil {
		return nil, err
	}
	mem, err := anonymous(n)
	if err != nil {
		return nil, fmt.Errorf("standin: pin %d bytes: %w", n, err)
	}
	spoil(mem)
	d.pinned[&mem[0]] = mem
	d.stats.PinnedBytes += n
	return mem, nil
}

// FreeHost implements device.Driver.
func (d *Driver) FreeHost(mem []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case len(mem) == 0 || len(d.pinned[&mem[0]]) != len(mem):
		return d.misuse("FreeHost of %d bytes that are no whole result of AllocHost", len(mem))
	case d.inUse(mem):
		return d.misuse("FreeHost during a copy")
	}
	return d.unpin(d.pinned[&mem[0]])
}

func (d *Driver) unpin(mem []byte) error {
	delete(d.pinned, &mem[0])
	d.stats.PinnedBytes -= len(mem)
	return unix.Munmap(mem)
}

func (d *Driver) isPinned(part []byte) bool {
	for _, mem := range d.pinned {
		if within(part, mem) {
			return true
		}
	}
	return false
}

func (d *Driver) inUse(mem []byte) bool {
	return slices.ContainsFunc(d.queue, func(t *transfer) bool { return within(t.dst, mem) || within(t.src, mem) })
}

// start is only compared, and never becomes a pointer again.
func start(mem []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(mem))) }

func within(part, whole []byte) bool {
	return len(part) > 0 && start(part) >= start(whole) && start(part)+uintptr(len(part)) <= start(whole)+uintptr(len(whole))
}
