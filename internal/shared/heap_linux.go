package shared

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Invariant: prctl is given a name that ends in a zero byte, and copies it.

// rejoinHeap puts zero pages in the place of span that are just like the heap's
// around them, so that the kernel counts them as one mapping again. Otherwise each
// block that there has ever been would count against vm.max_map_count.
func rejoinHeap(span []byte) error {
	if err := mapOver(span, -1, private); err != nil {
		return err
	}
	if name := heapName(); name != nil {
		// Without the name the pages still work.
		_, _, _ = unix.Syscall6(unix.SYS_PRCTL, unix.PR_SET_VMA, unix.PR_SET_VMA_ANON_NAME,
			uintptr(start(span)), uintptr(len(span)), uintptr(unsafe.Pointer(name)), 0)
	}
	return nil
}

// heapName is what Go has called the heap's mappings, if the kernel keeps names.
var heapName = sync.OnceValue(func() *byte {
	maps, err := os.Open("/proc/self/maps")
	if err != nil {
		return nil
	}
	defer maps.Close()
	defer runtime.KeepAlive(maps)
	object := uintptr(unsafe.Pointer(maps))
	for lines := bufio.NewScanner(maps); lines.Scan(); {
		var from, to uintptr
		_, _ = fmt.Sscanf(lines.Text(), "%x-%x", &from, &to) // a line that fails matches nothing
		if _, name, named := strings.Cut(lines.Text(), "[anon:"); named && from <= object && object < to {
			text, _ := unix.BytePtrFromString(strings.TrimSuffix(name, "]"))
			return text
		}
	}
	return nil
})
