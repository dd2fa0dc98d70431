package ofi

import "errors"

// Region is memory that has been registered. The zero value is none.
type Region struct {
	// Key is what the peer needs.
	Key    uint64
	object object
	desc   uintptr
}

// Register registers mem, which is pinned until the region's Close. The provider
// may put a key of its own in the place of key.
func (e *Endpoint) Register(mem []byte, access, key uint64) (Region, error) {
	result := e.domain.invoke(domainRegister, Address(mem), uintptr(len(mem)), uintptr(access), 0, uintptr(key), 0, addressOf(&e.shared.made))
	if err := failure("fi_mr_reg", result); err != nil {
		return Region{}, err
	}
	r := Region{object: e.shared.made}
	if e.info.domain.mrMode&MREndpoint != 0 {
		err := failure("fi_mr_bind", r.object.invoke(fidBind, uintptr(e.ep), 0))
		if err == nil {
			err = failure("fi_mr_enable", r.object.invoke(fidControl, controlEnable))
		}
		if err != nil {
			return Region{}, errors.Join(err, r.Close())
		}
	}
	c := at[cRegion](uintptr(r.object))
	r.Key, r.desc = c.key, c.desc
	return r, nil
}

// Adopt makes r the region of Buffers. The endpoint's Close closes it.
func (e *Endpoint) Adopt(r Region) { e.buffers = r }

// Close may be repeated.
func (r *Region) Close() error { return r.object.close() }
