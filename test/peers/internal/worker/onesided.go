package worker

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/spindle-go/spindle"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// windowPair is one side of a pair in which each has attached the other's Alloc window.
type windowPair struct {
	*worker
	conn   *spindle.Conn
	own    *spindle.Window
	remote *spindle.RemoteWindow
	// mem is the payload's place in own.
	mem []byte
}

func (w *worker) openWindows() (*windowPair, error) {
	node, conn, err := w.spindlePair()
	if err != nil {
		return nil, err
	}
	own, err := node.Alloc((w.Size+7)&^7, spindle.AccessRead|spindle.AccessWrite|spindle.AccessAtomic)
	if err != nil {
		return nil, err
	}
	if err := conn.Send(w.ctx, tagCheck, own.Key()); err != nil {
		return nil, err
	}
	key, err := conn.RecvMessage(w.ctx, spindle.Match{Tag: tagCheck})
	if err != nil {
		return nil, err
	}
	remote, err := conn.Attach(w.ctx, key.Data)
	return &windowPair{worker: w, conn: conn, own: own, remote: remote, mem: own.Bytes()[:w.Size]}, err
}

// checkedWindows checks every byte of Puts and Gets, both ways. It leaves both
// windows stamped with 0.
func (w *worker) checkedWindows() (*windowPair, error) {
	p, err := w.openWindows()
	if err != nil {
		return nil, err
	}
	data := make([]byte, w.Size)
	for seed := range checkedMessages(w.Size) {
		if err := p.checkOnce(data, seed); err != nil {
			return nil, err
		}
	}
	clear(p.mem[:min(w.Size, 8)])
	clear(p.mem[max(w.Size-8, 0):])
	return p, p.barrier()
}

func (p *windowPair) checkOnce(data []byte, seed uint64) error {
	fill(data, seed)
	if err := p.remote.Put(p.ctx, 0, data); err != nil {
		return err
	}
	if err := p.barrier(); err != nil {
		return err
	}
	clear(data)
	if err := p.remote.Get(p.ctx, 0, data); err != nil {
		return err
	}
	for _, got := range [][]byte{p.mem, data} {
		if err := verify(got, p.Size, seed); err != nil {
			return err
		}
	}
	return p.barrier()
}

func (p *windowPair) barrier() error {
	if err := p.tell(p.conn, 0); err != nil {
		return err
	}
	_, err := p.await(p.conn)
	return err
}

// timeAlone times a leg in which the follower takes no part. With settle, that
// checks afterwards what all the steps have left in its window.
func (p *windowPair) timeAlone(run leg, settle func(steps uint64) bool) (job.Tally, error) {
	if p.leads {
		return p.runLegs(p.conn, 1, run)
	}
	var steps uint64
	if _, err := p.runLegs(p.conn, 1, func(n uint64) error { steps += n; return nil }); err != nil {
		return nil, err
	}
	if settle != nil && !settle(steps) {
		return nil, fmt.Errorf("the window does not hold what %d operations should leave", steps)
	}
	return nil, nil
}

// epoch makes time.Since read the monotonic clock alone.
var epoch = time.Now()

// putPingPong has each side watch the last byte of its window, as ucp_put_lat
// does. A Put writes in any order, so it waits for the first byte as well.
func putPingPong(w *worker) (job.Tally, error) {
	p, err := w.checkedWindows()
	if err != nil {
		return nil, err
	}
	last := w.Size - 1
	var ends [2]*atomic.Uint64
	for i, at := range []int{0, last &^ 7} {
		if ends[i], err = p.own.Word(int64(at)); err != nil {
			return nil, err
		}
	}
	head, tail, shift := ends[0], ends[1], last%8*8
	watch := func(seq byte) {
		for arrived := false; !arrived; {
			arrived = byte(tail.Load()>>shift) == seq && byte(head.Load()) == seq
		}
	}
	out := newPayload(w.Size).data
	fill(out, 0)
	ctx, remote, leads, seq := w.ctx, p.remote, w.leads, byte(0)
	return w.runLegs(p.conn, 2, func(n uint64) error {
		for range n {
			seq++
			out[0], out[last] = seq, seq
			if !leads {
				watch(seq)
			}
			if err := remote.Put(ctx, 0, out); err != nil {
				return err
			}
			if leads {
				watch(seq)
			}
		}
		return nil
	})
}

func putStream(w *worker) (job.Tally, error) {
	p, err := w.checkedWindows()
	if err != nil {
		return nil, err
	}
	out := newPayload(w.Size)
	fill(out.data, 0) // pages that were never written are too cheap to read
	ctx, remote, seq := w.ctx, p.remote, uint64(0)
	return p.timeAlone(func(n uint64) error {
		for range n {
			seq++
			out.stamp(seq)
			if err := remote.Put(ctx, 0, out.data); err != nil {
				return err
			}
		}
		return nil
	}, func(steps uint64) bool { return holdsSeq(p.mem, steps) })
}

func gets(w *worker) (job.Tally, error) {
	p, err := w.checkedWindows()
	if err != nil {
		return nil, err
	}
	ctx, remote, in, clocked := w.ctx, p.remote, newPayload(w.Size), w.Clocked
	return p.timeAlone(func(n uint64) error {
		for range n {
			in.stamp(1) // so that a Get which does nothing fails
			if err := remote.Get(ctx, 0, in.data); err != nil || !in.holds(len(in.data), 0) {
				return wrong(0, spindle.Status{N: len(in.data)}, err)
			}
			if clocked {
				_ = time.Since(epoch)
			}
		}
		return nil
	}, nil)
}

func fetchAdds(w *worker) (job.Tally, error) {
	p, err := w.openWindows()
	if err != nil {
		return nil, err
	}
	word, err := p.own.Word(0)
	if err != nil {
		return nil, err
	}
	ctx, remote, clocked, next := w.ctx, p.remote, w.Clocked, uint64(0)
	return p.timeAlone(func(n uint64) error {
		want, end := next, next+n
		for next = end; want != end; want++ {
			old, err := remote.FetchAdd(ctx, 0, 1)
			if err != nil {
				return err
			}
			if old != want {
				return fmt.Errorf("FetchAdd %d returned %d", want, old)
			}
			if clocked {
				_ = time.Since(epoch)
			}
		}
		return nil
	}, func(steps uint64) bool { return word.Load() == steps })
}
