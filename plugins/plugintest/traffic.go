package plugintest

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
)

var errStuck = errors.New("no progress")

// A task works through a script on one half of a link. step never waits, and
// reports whether it got anywhere.
type task interface {
	step() (bool, error)
	done() bool
	fmt.Stringer
}

// sender calls Flush only if the link may hold something, and only at the end.
type sender struct {
	link    plugins.Link
	script  []item
	next    int // index of the item in progress
	offset  int // bytes of it that were taken
	held    bool
	scratch []byte // what the link is given; spoiled once it has been taken
}

func (e *end) sender(script ...item) *sender { return &sender{link: e.link, script: script} }

func (s *sender) done() bool { return s.next == len(s.script) && !s.held }

func (s *sender) String() string {
	return fmt.Sprintf("sending item %d of %d (held %t)", s.next, len(s.script), s.held)
}

func (s *sender) step() (bool, error) {
	if s.next == len(s.script) {
		s.held = s.held && !s.link.Flush()
		return !s.held, nil
	}
	it := s.script[s.next]
	if len(s.scratch) == 0 {
		s.scratch = append(s.scratch, it.data...)
	}
	rest := s.scratch[s.offset:]
	taken := len(rest)
	if it.bulk {
		if taken = s.link.SendBulk(it.header, rest); taken == 0 {
			return false, nil
		}
		if taken < 0 || taken > len(rest) {
			return false, fmt.Errorf("SendBulk took %d of %d bytes", taken, len(rest))
		}
		s.held = true
	} else {
		switch result := s.link.Send(it.header, rest); result {
		case plugins.Full:
			return false, nil
		case plugins.Sent, plugins.Held:
			s.held = result == plugins.Held
		default:
			return false, fmt.Errorf("the result of Send is %d", result)
		}
	}
	if !bytes.Equal(rest[:taken], it.data[s.offset:][:taken]) {
		return false, errors.New("the link changed the sender's data")
	}
	clear(rest[:taken])
	if s.offset += taken; s.offset == len(it.data) {
		s.next, s.offset, s.scratch = s.next+1, 0, s.scratch[:0]
	}
	return true, nil
}

// receiver compares what arrives with a script.
type receiver struct {
	link   plugins.Link
	script []item
	next   int
	offset int
	// fillSize, if set, gives the size of each Fill, which is tried whenever
	// the last frame was bulk.
	fillSize func() int
	inBulk   bool
	scratch  []byte // zero between calls of Fill
}

func (e *end) receiver(script ...item) *receiver { return &receiver{link: e.link, script: script} }

// filling makes r use Fill if the link has it.
func (r *receiver) filling(size func() int) *receiver {
	if _, ok := r.link.(plugins.Filler); ok {
		r.fillSize, r.scratch = size, make([]byte, maxFill)
	}
	return r
}

const maxFill = 512 << 10

var zeros [maxFill]byte

func (r *receiver) done() bool { return r.next == len(r.script) }

func (r *receiver) String() string {
	return fmt.Sprintf("receiving item %d of %d at byte %d", r.next, len(r.script), r.offset)
}

func (r *receiver) step() (bool, error) {
	if r.inBulk && r.fillSize != nil {
		if filled, err := r.fill(); filled || err != nil {
			return filled, err
		}
	}
	f, err := r.link.Recv()
	if f == nil || err != nil {
		return false, err
	}
	it := r.script[r.next]
	if f.Header != it.header || !it.bulk && len(f.Data) != len(it.data) {
		return false, fmt.Errorf("got %+v with %d bytes, want %v", f.Header, len(f.Data), it)
	}
	r.inBulk = it.bulk
	return true, r.accept(f.Data)
}

func (r *receiver) fill() (bool, error) {
	dst := r.scratch[:r.fillSize()]
	n := r.link.(plugins.Filler).Fill(dst)
	switch {
	case n < 0 || n > len(dst):
		return false, fmt.Errorf("the count of Fill is %d for %d bytes", n, len(dst))
	case !bytes.Equal(dst[n:], zeros[n:len(dst)]):
		return false, errors.New("a Fill wrote past its count")
	case n == 0:
		return false, nil
	case r.offset == 0:
		return false, errors.New("a Fill took bytes of another header")
	}
	defer clear(dst[:n])
	return true, r.accept(dst[:n])
}

func (r *receiver) accept(data []byte) error {
	it := r.script[r.next]
	if !bytes.HasPrefix(it.data[r.offset:], data) {
		return fmt.Errorf("%d bytes differ from those sent as %v", len(data), it)
	}
	if r.offset += len(data); r.offset == len(it.data) {
		r.next, r.offset = r.next+1, 0
	}
	return nil
}

// drive steps the tasks in turn, each as far as it goes, until all are done. It
// calls idle when none gets anywhere.
func (r *rig) drive(idle func() error, tasks ...task) error {
	var stuckSince time.Time
	for {
		var waiting task
		moved := false
		for _, t := range tasks {
			advanced, err := advance(t)
			if err != nil {
				return err
			}
			moved = moved || advanced
			if !t.done() {
				waiting = t
			}
		}
		var err error
		switch {
		case waiting == nil:
			return nil
		case moved:
			stuckSince = time.Time{}
		case stuckSince.IsZero():
			stuckSince = time.Now()
			err = idle()
		case time.Since(stuckSince) > r.patience:
			err = errStuck
		default:
			err = idle()
		}
		if err != nil {
			return fmt.Errorf("%v: %w", waiting, err)
		}
	}
}

// advance steps t until it is done or has to wait.
func advance(t task) (moved bool, err error) {
	for !t.done() {
		ok, err := t.step()
		if err != nil {
			return moved, fmt.Errorf("%v: %w", t, err)
		}
		if !ok {
			break
		}
		moved = true
	}
	return moved, nil
}

func spin() error {
	runtime.Gosched()
	return nil
}

// poll completes the tasks on the test's goroutine, without arming a link.
func (r *rig) poll(tasks ...task) {
	r.Helper()
	require.NoError(r, r.drive(spin, tasks...))
}

// complete finishes a task of this end, and sleeps whenever it has to wait.
func (e *end) complete(t task) error {
	_, room := t.(*sender)
	return e.rig.drive(func() error { return e.sleep(room) }, t)
}

// maxBuffered is more than any link may take while its peer receives nothing.
const maxBuffered = 256 << 20

// stall sends what next makes until the link refuses an item, which is then the
// last of the sender's script.
func (e *end) stall(next func() item) *sender {
	s := e.sender()
	for total := 0; s.next == len(s.script); {
		it := next()
		if total += len(it.data) + 64; total > maxBuffered {
			e.rig.Fatalf("the link took %d MiB that nobody received, and is not full", maxBuffered>>20)
		}
		s.script = append(s.script, it)
		for ok := true; ok && s.next < len(s.script); {
			var err error
			ok, err = s.step()
			require.NoError(e.rig, err)
		}
	}
	return s
}

// requireEmpty asserts that the link has neither a frame nor an error.
func (e *end) requireEmpty() {
	e.rig.Helper()
	f, err := e.link.Recv()
	require.NoError(e.rig, err)
	if f != nil {
		e.rig.Fatalf("got a frame that was not sent: %+v with %d bytes", f.Header, len(f.Data))
	}
}
