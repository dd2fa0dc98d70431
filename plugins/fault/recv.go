package fault

import "github.com/spindle-go/spindle/plugins"

func (l *link) Recv() (*plugins.Frame, error) {
	l.lock()
	defer l.mu.Unlock()
	if l.cut {
		return nil, errCut
	}
	if l.in.clear() && l.innerErr == nil {
		f, err := l.inner.Recv()
		l.innerErr = err
		return f, err
	}
	// A delay runs from a frame's arrival, so all that has arrived is taken in.
	for l.in.hasRoom() && l.innerErr == nil {
		var f *plugins.Frame
		if f, l.innerErr = l.inner.Recv(); f == nil {
			break
		}
		l.in.push(f.Header, f.Data, false)
	}
	switch p, cut := l.in.next(); {
	case cut:
		l.sever()
		return nil, errCut
	case p != nil:
		l.frame = p.Frame
		l.in.pop()
		return &l.frame, nil
	case l.failed():
		return nil, l.innerErr
	}
	return nil, nil
}

// failed reports whether the inner link's error is next. A partition hides it too.
func (l *link) failed() bool {
	return l.innerErr != nil && len(l.in.queue) == 0 && !l.in.blocked()
}

// Fill may ask the inner link when the lane is empty, since the last frame of
// both is then the same.
func (l *link) Fill(dst []byte) int {
	l.lock()
	defer l.mu.Unlock()
	if filler, ok := l.inner.(plugins.Filler); ok && !l.cut && l.in.clear() && l.innerErr == nil {
		return filler.Fill(dst)
	}
	return 0
}
