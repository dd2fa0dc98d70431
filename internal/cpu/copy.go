package cpu

const minStreamBytes = 512

// CopyPast is copy, for bytes that this core will not read again soon: where the
// processor can, they go to memory without passing through its caches. The
// slices must not overlap. The stores are ordered before any that follow.
func CopyPast(dst, src []byte) {
	if n := min(len(dst), len(src)); canStream && n >= minStreamBytes {
		stream(dst[:n], src[:n])
	} else {
		copy(dst, src)
	}
}

// Between these lengths the processor's own string move beats Go's loop. Above
// them Go's non-temporal stores win.
const (
	minStringBytes = 128 << 10
	maxStringBytes = 4 << 20
)

// Copy is copy, for slices that do not overlap and may be long.
func Copy(dst, src []byte) {
	if len(src) < minStringBytes {
		copy(dst, src)
	} else {
		copyLong(dst, src)
	}
}

func copyLong(dst, src []byte) {
	if n := min(len(dst), len(src)); canMoveStrings && n >= minStringBytes && n <= maxStringBytes {
		moveString(dst[:n], src)
	} else {
		copy(dst, src)
	}
}
