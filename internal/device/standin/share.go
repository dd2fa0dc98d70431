package standin

import (
	"errors"
	"fmt"

	"github.com/spindle-go/spindle/internal/device"
)

// Domain implements device.Driver.
func (*Driver) Domain() string { return domain }

// Export implements device.Driver.
func (d *Driver) Export(p uintptr, n int) (device.Allocation, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.count(Export); err != nil {
		return device.Allocation{}, err
	}
	r, _, err := d.own(p, n)
	if err == nil && (r.opens > 0 || r.handle == "") {
		err = errors.New("this memory cannot be shared")
	}
	if err != nil {
		return device.Allocation{}, fmt.Errorf("standin: %w", err)
	}
	return device.Allocation{Handle: []byte(r.handle), Base: r.base, Size: len(r.bytes)}, nil
}

// Open implements device.Driver. A handle that is open already keeps its address.
func (d *Driver) Open(handle []byte) (base uintptr, size int, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.count(Open); err != nil {
		return 0, 0, err
	}
	r := d.mapping(string(handle))
	if r == nil {
		if r, err = attach(string(handle)); err != nil {
			return 0, 0, fmt.Errorf("standin: open the handle %.64q: %w", handle, err)
		}
		d.adopt(r)
	}
	r.opens++
	d.stats.Mappings++
	return r.base, len(r.bytes), nil
}

func (d *Driver) mapping(handle string) *region {
	for _, r := range d.regions {
		if r.opens > 0 && r.handle == handle {
			return r
		}
	}
	return nil
}

// Unmap implements device.Driver.
func (d *Driver) Unmap(base uintptr) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	r := d.regions[base]
	switch {
	case r == nil || r.opens == 0:
		return d.misuse("Unmap of %#x, which is not mapped", base)
	case r.opens == 1 && d.inUse(r.bytes):
		return d.misuse("Unmap of %#x during a copy", base)
	}
	if err := d.count(Unmap); err != nil {
		return err
	}
	if r.opens == 1 {
		return d.drop(r)
	}
	r.opens--
	d.stats.Mappings--
	return nil
}
