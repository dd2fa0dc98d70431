//go:build cgo && linux && (amd64 || arm64)

package cu

import (
	"errors"
	"fmt"
)

// What is asked about an address. All are 0 for one that the driver does not know.
const (
	attrContext = iota
	attrType
	attrBufferID
	attrManaged
	attrOrdinal
	attrShareable
	attrRangeStart
	attrRangeSize
	attrMapped
)

// attributeNames are values of CUpointer_attribute.
var attributeNames = [...]int{
	attrContext: 1, attrType: 2, attrBufferID: 7, attrManaged: 8, attrOrdinal: 9,
	attrShareable: 10, attrRangeStart: 11, attrRangeSize: 12, attrMapped: 13,
}

type attributes [len(attributeNames)]uint64

// Values of CUmemorytype.
const (
	typeHost   = 1
	typeDevice = 2
)

// extent is a range of addresses.
type extent struct{ base, size uintptr }

func (e extent) holds(p uintptr, n int) error {
	if offset := p - e.base; n <= 0 || offset >= e.size || uintptr(n) > e.size-offset {
		return fmt.Errorf("the range leaves its allocation, of %d bytes at %#x", e.size, e.base)
	}
	return nil
}

// Check reports whether the n > 0 bytes at p are managed memory or this device's,
// and lie in one allocation. For memory of cuMemMap that is its reservation, in
// which only the first and the last byte are known to be mapped.
func (g *GPU) Check(p uintptr, n int) error {
	a, err := g.attributes(p)
	switch {
	case err != nil:
		return err
	case a[attrManaged] != 0:
	case a[attrType] == typeHost:
		return errors.New("that is pinned host memory: pass it as a slice")
	case a[attrType] != typeDevice:
		return errors.New("the driver knows no device memory there")
	case a[attrOrdinal] != uint64(g.ordinal):
		return fmt.Errorf("that memory is on device %d", a[attrOrdinal])
	}
	if err := (extent{uintptr(a[attrRangeStart]), uintptr(a[attrRangeSize])}).holds(p, n); err != nil {
		return err
	}
	last, err := g.attributes(p + uintptr(n-1))
	if err == nil && a[attrManaged] == 0 && (a[attrMapped] == 0 || last[attrMapped] == 0) {
		err = errors.New("the range is reserved, but not all of it is mapped")
	}
	return err
}
