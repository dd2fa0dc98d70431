package ibv

import (
	"errors"
	"fmt"
)

// Domain is a protection domain: its queue pairs reach its Regions and no others.
type Domain struct {
	device *Device
	handle uintptr
}

// NewDomain makes a protection domain.
func (d *Device) NewDomain() (*Domain, error) {
	handle, err := create("make a protection domain", d.lib.allocDomain, val(d.context))
	if err != nil {
		return nil, err
	}
	return &Domain{d, handle}, nil
}

// Close frees the domain.
func (p *Domain) Close() error {
	if p == nil {
		return nil
	}
	return destroy("free a protection domain", p.device.lib.freeDomain, &p.handle)
}

// Region is registered memory. It counts against the memlock limit.
type Region struct {
	lib    *library
	handle uintptr
	unpin  func()
	mem    []byte
	keys   cRegion
}

// Remote is a place in a peer's Region.
type Remote struct {
	Addr uint64
	Key  uint32
}

// Add returns the place n bytes further on.
func (r Remote) Add(n int) Remote { return Remote{r.Addr + uint64(n), r.Key} }

// Register opens mem, which may be Go's, to the card, and keeps it alive and in
// place until Close. Past the memlock limit the error wraps ENOMEM. It may be
// called from many goroutines.
func (p *Domain) Register(mem []byte, access Access) (*Region, error) {
	if len(mem) == 0 {
		return nil, errors.New("register memory: it is empty")
	}
	lib, unpin := p.device.lib, pin(&mem[0])
	handle, err := create("the kernel refuses", lib.register, val(p.handle), ref(&mem[0]), val(len(mem)), val(access))
	if err != nil {
		unpin()
		return nil, fmt.Errorf("register %d bytes: %w", len(mem), err)
	}
	return &Region{lib, handle, unpin, mem, peek[cRegion](handle)}, nil
}

// Bytes returns the memory.
func (r *Region) Bytes() []byte { return r.mem }

// Span returns n bytes from offset on. The card checks the bounds.
func (r *Region) Span(offset, n int) Span {
	return Span{uint64(addressOf(&r.mem[0])) + uint64(offset), uint32(n), r.keys.local}
}

// Remote returns the start of the region as a peer names it.
func (r *Region) Remote() Remote { return Remote{uint64(addressOf(&r.mem[0])), r.keys.remote} }

// Close takes the memory from the card. If that fails, it stays pinned.
func (r *Region) Close() error {
	if r == nil || r.handle == 0 {
		return nil
	}
	if err := destroy("deregister memory", r.lib.deregister, &r.handle); err != nil {
		return err
	}
	r.unpin()
	return nil
}
