package standin

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"sync"
)

const (
	// No processor takes an address from here on as valid, with or without its top byte.
	origin    = 0x0dea << 48
	alignment = 256
)

// addresses is the one address space that all of a process's drivers share, as
// CUDA's devices do.
var addresses struct {
	sync.Mutex
	regions []*region // by base
}

// place gives r the lowest free address. Processes start at different ones.
func place(r *region) {
	addresses.Lock()
	defer addresses.Unlock()
	r.base = uintptr(origin + uint64(os.Getpid()%(1<<10))<<36)
	i := 0
	for ; i < len(addresses.regions); i++ {
		next := addresses.regions[i]
		if r.base+uintptr(len(r.bytes)) <= next.base {
			break
		}
		r.base = (next.base + uintptr(len(next.bytes)) + alignment - 1) &^ (alignment - 1)
	}
	addresses.regions = slices.Insert(addresses.regions, i, r)
}

func displace(r *region) {
	addresses.Lock()
	defer addresses.Unlock()
	addresses.regions = slices.DeleteFunc(addresses.regions, func(other *region) bool { return other == r })
}

// locate returns the region that holds all of the n > 0 bytes at p, and those bytes.
func locate(p uintptr, n int) (*region, []byte, error) {
	addresses.Lock()
	defer addresses.Unlock()
	i, exact := slices.BinarySearchFunc(addresses.regions, p, func(r *region, p uintptr) int { return cmp.Compare(r.base, p) })
	if !exact {
		i--
	}
	if i >= 0 && n > 0 {
		r := addresses.regions[i]
		if offset, size := p-r.base, uintptr(len(r.bytes)); offset < size && uintptr(n) <= size-offset {
			return r, r.bytes[offset:][:n:n], nil
		}
	}
	return nil, nil, fmt.Errorf("no allocation holds %d bytes at %#x", n, p)
}

// Bytes returns the host memory behind the n > 0 bytes at p, of whichever Driver:
// for a test to fill and check, and for a mock card. It is valid until they are freed.
func Bytes(p uintptr, n int) ([]byte, error) {
	_, mem, err := locate(p, n)
	return mem, err
}
