package plugintest

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

// maxDescriptor bounds the search. New descriptors take the lowest free number.
const maxDescriptor = 1024

// forbidLeaks fails t if it ends with a goroutine or descriptor that it did not
// begin with. It must register t's first Cleanup, which runs last.
func forbidLeaks(t testing.TB) {
	// The first pollable file makes the runtime open descriptors for good.
	r, w, err := os.Pipe()
	require.NoError(t, err)
	r.Close()
	w.Close()

	goroutines, before := goleak.IgnoreCurrent(), descriptors()
	t.Cleanup(func() {
		if !t.Failed() {
			assert.NoError(t, goleak.Find(goroutines))
			assert.Subset(t, before, descriptors(), "a descriptor was left open")
		}
	})
}

func descriptors() (open []int) {
	for fd := range maxDescriptor {
		if _, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil {
			open = append(open, fd)
		}
	}
	return open
}
