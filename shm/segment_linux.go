package shm

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/ring"
	"github.com/spindle-go/spindle/internal/shared"
)

const seals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL

// createSegment returns a sealed memfd. It has no pages yet.
func createSegment() (*os.File, error) {
	fd, err := unix.MemfdCreate("spindle", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("memfd_create: %w", err)
	}
	f := os.NewFile(uintptr(fd), "spindle segment")
	if err = f.Truncate(ring.SegmentBytes); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals)
	}
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("size and seal the segment: %w", err)
	}
	return f, nil
}

func mapSegment(f *os.File) ([]byte, error) {
	if err := shared.CheckFile(f, ring.SegmentBytes); err != nil {
		return nil, fmt.Errorf("the segment %w", err)
	}
	segment, err := unix.Mmap(int(f.Fd()), 0, ring.SegmentBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("map the segment: %w", err)
	}
	return segment, nil
}
