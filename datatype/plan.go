package datatype

// step is a type map reduced to what copying needs: count repetitions, stride
// bytes apart, of either a run of bytes or a body of further steps. Bodies are
// shared between layouts and never change.
type step struct {
	offset, count, stride int
	run                   int    // bytes, if there is no body
	bools                 bool   // every byte of the run is a bool
	body                  []step // with offsets from the repetition's own
}

func (s *step) isRun() bool { return s.count == 1 && s.body == nil }

// repeated returns count times s, nesting only where no single loop does it.
func (s step) repeated(count, stride int) step {
	switch {
	case count == 1:
	case s.isRun() && s.run == stride:
		s.run *= count
	case s.count == 1:
		s.count, s.stride = count, stride
	case s.count*s.stride == stride:
		s.count *= count
	default:
		return step{count: count, stride: stride, body: []step{s}}
	}
	return s
}

// appendStep joins a run to the one before it if they touch.
func appendStep(steps []step, s step) []step {
	if len(steps) > 0 {
		last := &steps[len(steps)-1]
		if last.isRun() && s.isRun() && last.bools == s.bools && last.offset+last.run == s.offset {
			last.run += s.run
			return steps
		}
	}
	return append(steps, s)
}

func sequence(steps []step) step {
	switch len(steps) {
	case 0:
		return step{}
	case 1:
		return steps[0]
	}
	return step{count: 1, body: steps}
}
