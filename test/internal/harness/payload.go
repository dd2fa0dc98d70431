package harness

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// period is prime, so bytes misplaced by a ring's or a chunk's size never match.
const period = 1_048_583

// pattern holds one period twice, so that a period may start anywhere. No byte
// is zero: a fresh buffer shows how far it has been written.
var pattern = sync.OnceValue(func() []byte {
	fresh := period
	if divisor > 1 {
		fresh = 32_771 // prime too; every process pays for these bytes
	}
	twice := make([]byte, 2*period)
	block := twice[:fresh]
	_, _ = rand.NewChaCha8([32]byte{}).Read(block) // never fails
	copy(block, bytes.ReplaceAll(block, []byte{0}, []byte{1}))
	for at := fresh; at < period; at += fresh {
		copy(twice[at:period], block)
	}
	copy(twice[period:], twice)
	return twice
})

func cycle(id int) []byte {
	start := id % period * 7919 % period
	return pattern()[start : start+period]
}

// Payload returns the first size bytes of the message with that id, which are
// the same in every process. Up to 1 MiB it allocates nothing; the caller must
// not write to the result.
func Payload(id, size int) []byte {
	if size <= period {
		return cycle(id)[:size:size]
	}
	data := make([]byte, size)
	Fill(data, id)
	return data
}

// Fill writes the message with that id into data.
func Fill(data []byte, id int) {
	for len(data) > 0 {
		data = data[copy(data, cycle(id)):]
	}
}

// Check says where data differs from the message with that id, if it does.
func Check(data []byte, id int) error {
	want := cycle(id)
	for at := 0; at < len(data); at += period {
		got := data[at:min(at+period, len(data))]
		if bytes.Equal(got, want[:len(got)]) {
			continue
		}
		i := 0
		for i < len(got)-1 && got[i] == want[i] {
			i++
		}
		return fmt.Errorf("message %d of %d bytes: byte %d is %#x, want %#x", id, len(data), at+i, got[i], want[i])
	}
	return nil
}

// Reserve returns zeroed memory that costs nothing until it is written, and
// that the race detector does not watch, so a test may look at it during a
// transfer. After free, any use of it crashes the process.
func (s *Side) Reserve(size int) (data []byte, free func()) {
	data, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	require.NoError(s, err)
	return data, func() { require.NoError(s, unix.Munmap(data)) }
}
