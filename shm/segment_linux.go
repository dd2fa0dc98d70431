package shm

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/ring"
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

// mapSegment maps f, once it is sure that no access can raise SIGBUS: the file
// cannot shrink, and is not made of huge pages, which can run out.
func mapSegment(f *os.File) ([]byte, error) {
	fd := int(f.Fd())
	if got, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0); err != nil || got&seals != seals {
		return nil, errors.New("the segment is not a sealed memfd")
	}
	var fs unix.Statfs_t
	if err := unix.Fstatfs(fd, &fs); err != nil || fs.Type != unix.TMPFS_MAGIC {
		return nil, errors.New("the segment is not ordinary shared memory")
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil || st.Size != ring.SegmentBytes {
		return nil, fmt.Errorf("the segment has %d bytes, not %d", st.Size, ring.SegmentBytes)
	}
	segment, err := unix.Mmap(fd, 0, ring.SegmentBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("map the segment: %w", err)
	}
	return segment, nil
}
