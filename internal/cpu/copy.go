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
