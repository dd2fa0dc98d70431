package datatype

// NormalizeBools makes every bool in s true or false. Call it after a peer's bytes
// were written through [Bytes]: a bool whose byte is neither 0 nor 1 can be equal
// to neither, and index beyond a table. It returns at once if T has no bools, or
// is a type that Bytes refuses. The receiving calls of this package do it themselves.
func NormalizeBools[T any](s []T) {
	if l, err := Of[T](); err == nil && l.hasBools {
		l.normalize(memory(s), len(s))
	}
}

// normalize is NormalizeBools for the first count instances in mem.
func (l *Layout) normalize(mem []byte, count int) {
	if l.hasBools {
		all := l.plan.repeated(count, l.extent)
		all.normalize(mem, 0)
	}
}

func (s *step) normalize(buf []byte, at int) {
	if s.body == nil && !s.bools {
		return
	}
	at += s.offset
	for range s.count {
		if s.bools {
			copyBools(buf[at:at+s.run], buf[at:at+s.run])
		}
		for i := range s.body {
			s.body[i].normalize(buf, at)
		}
		at += s.stride
	}
}

// copyBools is copy, but writes 1 for any byte that is not 0.
func copyBools(dst, src []byte) int {
	n := min(len(dst), len(src))
	for i, b := range src[:n] {
		dst[i] = min(b, 1)
	}
	return n
}
