package bench

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/spindle-go/spindle"
)

// directSpins is how often a window that needs no serving is read between two
// looks at the connection: some microseconds' worth.
const directSpins = 4096

// putter is one side of a ping-pong of Puts. Each side learns of the other's by
// watching both ends of its own window for the low byte of the sequence number.
//
// A Put writes its bytes in any order, so the ends say nothing of the middle. In
// a pass that checks every byte, a message therefore follows each Put instead.
type putter struct {
	windows
	conn *spindle.Conn
	pass
	// in is the payload's place in the own window.
	in, out []byte
	// head and tail are the words that hold the ends of in, the last at tailShift.
	head, tail *atomic.Uint64
	tailShift  int
	spins      int
}

// newPutter must come before the peer's first Put of the pass.
func newPutter(conn *spindle.Conn, w windows, p pass, out []byte) (*putter, error) {
	last := len(out) - 1
	head, headErr := w.own.Word(0)
	tail, tailErr := w.own.Word(int64(last / wordSize * wordSize))
	s := &putter{
		windows: w, conn: conn, pass: p, in: w.own.Bytes()[:len(out)], out: out,
		head: head, tail: tail, tailShift: last % wordSize * 8, spins: 1,
	}
	if w.remote.Direct() {
		s.spins = directSpins
	}
	const beforeFirst = 0xff
	s.in[0], s.in[last] = beforeFirst, beforeFirst
	return s, errors.Join(headErr, tailErr)
}

func (s *putter) send(ctx context.Context, seq uint64) error {
	if !s.everyByte {
		s.out[0], s.out[len(s.out)-1] = byte(seq), byte(seq)
		return s.remote.Put(ctx, 0, s.out)
	}
	fill(s.out, seq)
	if err := s.remote.Put(ctx, 0, s.out); err != nil {
		return err
	}
	return s.conn.Send(ctx, tagData, []byte{0})
}

func (s *putter) receive(ctx context.Context, seq uint64) error {
	if !s.everyByte {
		return s.watch(ctx, seq)
	}
	status, err := s.conn.Recv(ctx, spindle.Match{Tag: tagData}, make([]byte, 1))
	switch {
	case err != nil:
		return err
	case status.N == 0:
		return errEndOfPass
	case !filled(s.in, seq):
		return corrupt(seq)
	}
	return nil
}

func (s *putter) watch(ctx context.Context, seq uint64) error {
	want := byte(seq)
	for round := 0; ; round++ {
		var first, last byte
		for range s.spins {
			if first, last = byte(s.head.Load()), byte(s.tail.Load()>>s.tailShift); first == want && last == want {
				return nil
			}
		}
		if want-first > 1 || want-last > 1 { // neither this payload nor the one before
			return corrupt(seq)
		}
		// A probe also has the node serve the peer's Put, where that takes serving.
		switch _, err := s.conn.TryProbe(spindle.AnyTag); {
		case err == nil:
			return awaitEnd(ctx, s.conn)
		case !errors.Is(err, spindle.ErrWouldBlock):
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		}
		// The peer may be a goroutine that waits for this CPU.
		if s.spins > 1 || round%64 == 63 {
			runtime.Gosched()
		}
	}
}

func (d *dialler) putPass(ctx context.Context, p pass, duration time.Duration, trips *histogram) (uint64, error) {
	s, err := newPutter(d.conn, d.windows, p, d.out)
	if err != nil {
		return 0, err
	}
	return serveRally(ctx, s, duration, trips)
}
