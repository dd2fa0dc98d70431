package shared

import (
	"errors"
	"sync/atomic"
)

// A process that runs out of mappings or of address space dies in Go's allocator,
// so peers must not be able to bring it there.
const (
	maxMappings    = 16384
	maxMappedBytes = 16 << 40
	// MaxBytes is the size limit of one Block.
	MaxBytes = 1 << 40
)

var (
	mappings, mappedBytes atomic.Int64

	errTooMany = errors.New("the process has its limit of shared mappings")
)

// reserve counts a mapping of n bytes, unless that would be too much.
func reserve(n int) error {
	if count, bytes := mappings.Add(1), mappedBytes.Add(int64(n)); count > maxMappings || bytes > maxMappedBytes {
		unreserve(n)
		return errTooMany
	}
	return nil
}

func unreserve(n int) {
	mappings.Add(-1)
	mappedBytes.Add(int64(-n))
}
