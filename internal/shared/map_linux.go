package shared

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Invariant: a mapping is only ever placed over a span that this package made, in
// one call, so that no goroutine finds it unmapped.

const (
	readWrite = unix.PROT_READ | unix.PROT_WRITE
	private   = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS
	sizeSeals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL
)

func start(span []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(span)) }

// mapOver makes no pointer of the address that it gets back, which the race
// detector would refuse for one in the heap.
func mapOver(span []byte, fd, flags int) error {
	_, _, errno := unix.Syscall6(unix.SYS_MMAP, uintptr(start(span)), uintptr(len(span)), readWrite, uintptr(flags|unix.MAP_FIXED), uintptr(fd), 0)
	if errno != 0 {
		return fmt.Errorf("map %d bytes: %w", len(span), errno)
	}
	return nil
}

func mmap(fd, n, protection, flags int) ([]byte, error) {
	p, err := unix.MmapPtr(fd, 0, nil, uintptr(n), protection, flags)
	if err != nil {
		return nil, fmt.Errorf("map %d bytes: %w", n, err)
	}
	return unsafe.Slice((*byte)(p), n), nil
}

func unmap(span []byte) { _ = unix.MunmapPtr(start(span), uintptr(len(span))) } // it is a whole mapping

// Available says why n more bytes cannot be had, where Go's allocator would end
// the process.
func Available(n int) error {
	probe, err := mmap(-1, max(n, 1), readWrite, private)
	if err == nil {
		unmap(probe)
	}
	return err
}

// create sets b.span as soon as there is one that may be shared.
func (b *Block) create(n int, writable bool) error {
	if err := Available(n); err != nil {
		return err
	}
	fd, err := unix.MemfdCreate("spindle", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return fmt.Errorf("memfd_create: %w", err)
	}
	b.File = os.NewFile(uintptr(fd), "spindle block")
	if err := b.File.Truncate(int64(n)); err != nil {
		return err
	}
	b.object = &make([]byte, n+pageBytes)[0]
	b.span = wholePages(b.object, n)
	if err := mapOver(b.span, fd, unix.MAP_SHARED); err != nil {
		return err
	}
	seals := sizeSeals
	if !writable {
		seals |= unix.F_SEAL_FUTURE_WRITE // which spares the mapping above
	}
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals); err != nil {
		return fmt.Errorf("seal shared memory: %w", err)
	}
	return nil
}

// CheckFile makes sure that no access to a mapping of f's n bytes can raise
// SIGBUS: the file cannot shrink, and is not made of huge pages, which can run out.
func CheckFile(f *os.File, n int) error {
	fd := int(f.Fd())
	if got, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0); err != nil || got&sizeSeals != sizeSeals {
		return errors.New("is not a sealed memfd")
	}
	var fs unix.Statfs_t
	if err := unix.Fstatfs(fd, &fs); err != nil || fs.Type != unix.TMPFS_MAGIC {
		return errors.New("is not ordinary shared memory")
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil || st.Size != int64(n) {
		return fmt.Errorf("has %d bytes, not %d", st.Size, n)
	}
	return nil
}

func mapFile(f *os.File, n int, writable bool) ([]byte, error) {
	if err := CheckFile(f, n); err != nil {
		return nil, fmt.Errorf("the peer's block %w", err)
	}
	if writable {
		return mmap(int(f.Fd()), n, readWrite, unix.MAP_SHARED)
	}
	return mmap(int(f.Fd()), n, unix.PROT_READ, unix.MAP_SHARED)
}

// clearOver puts zero pages in the place of span.
func clearOver(span []byte) error {
	return mapOver(span, -1, private|unix.MAP_NORESERVE)
}

// copyOver puts a private copy in the place of span, which maps f. Pages that
// were never touched stay so.
func copyOver(span []byte, f *os.File) error {
	twin, err := mmap(-1, len(span), readWrite, private|unix.MAP_NORESERVE)
	if err != nil {
		return err
	}
	for end, size := int64(0), int64(len(span)); end < size; {
		from, err := f.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			break
		}
		to, holeErr := f.Seek(from, unix.SEEK_HOLE)
		if err != nil || holeErr != nil || from < end || to <= from { // as when a peer punches holes
			from, to = end, size
		}
		// The kernel copies, so the race detector does not take it for the program.
		if _, err := f.ReadAt(twin[from:to], from); err != nil {
			unmap(twin)
			return err
		}
		end = to
	}
	n := uintptr(len(span))
	_, _, errno := unix.Syscall6(unix.SYS_MREMAP, uintptr(start(twin)), n, n, unix.MREMAP_MAYMOVE|unix.MREMAP_FIXED, uintptr(start(span)), 0)
	if errno != 0 {
		unmap(twin)
		return fmt.Errorf("make %d bytes private: %w", n, errno)
	}
	return nil
}
