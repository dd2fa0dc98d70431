package verbs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/verbs/internal/ibv"
)

const (
	// Frames and credit wait while this many requests are under way, which is
	// more than operations alone can make.
	frameDepth = 96
	// Operations and the farewell always find a place.
	sendDepth = frameDepth + maxOperations*operationRequests + 1
	// One request in signalEvery asks for a completion, so a full send queue
	// always has one coming.
	signalEvery = frameDepth / 3
	inlineBytes = 220
	reapBatch   = 32
)

// queue is a link's queue pair and what its completions have told. Both halves
// of the link use it, under mu.
type queue struct {
	mu sync.Mutex
	cq *ibv.CQ
	qp *ibv.QP
	// waker is nil until the link is started.
	waker plugins.Waker

	// Requests are numbered from 1, and that is their ID. Receives have ID 0.
	posted, signalled, retired uint64
	// unfenced says that an atomic is posted which a later write could overtake.
	unfenced bool

	// room and bells are what the peer has granted, and we have not used.
	room, bells int
	// answered counts the peer's bells whose receives are posted again.
	answered uint8

	// failure is the first reason that the link has ended. It is read without mu.
	failure atomic.Pointer[error]

	completions [reapBatch]ibv.Completion
}

// emptyReceives is only read.
var emptyReceives [receiveDepth]ibv.Receive

func (q *queue) open(device *ibv.Device, domain *ibv.Domain) (err error) {
	q.room, q.bells = ringBytes, bellWindow
	if q.cq, err = device.NewCQ(sendDepth + receiveDepth); err != nil {
		return err
	}
	q.qp, err = domain.NewQP(ibv.QPConfig{
		Kind: ibv.Reliable, SendCQ: q.cq, RecvCQ: q.cq, Sends: sendDepth, Receives: receiveDepth, Inline: inlineBytes,
	})
	if err != nil {
		return err
	}
	return q.qp.PostReceives(emptyReceives[:]...)
}

func (q *queue) fail(err error) {
	if q.err() == nil {
		first := err
		q.failure.CompareAndSwap(nil, &first)
	}
}

func (q *queue) err() error {
	if err := q.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// fits reports whether there is room for n requests of frames or credit.
func (q *queue) fits(n int) bool { return q.posted-q.retired+uint64(n) <= frameDepth }

// admits is fits, but first looks for completions if that could help.
func (q *queue) admits(n int) bool {
	if !q.fits(n) {
		q.reap()
	}
	return q.fits(n) && q.err() == nil
}

// post numbers the requests and passes them to the card, for which the caller
// has found room. A failure ends the link.
func (q *queue) post(requests ...ibv.Request) {
	for i := range requests {
		r := &requests[i]
		q.posted++
		r.ID = q.posted
		if r.Flags&ibv.Signaled != 0 || q.posted-q.signalled >= signalEvery {
			r.Flags |= ibv.Signaled
			q.signalled = q.posted
		}
		if r.Op != ibv.OpRead {
			if q.unfenced {
				r.Flags |= ibv.Fence
			}
			q.unfenced = r.Op == ibv.OpFetchAdd || r.Op == ibv.OpCompareSwap
		}
	}
	if err := q.qp.Post(requests...); err != nil {
		q.fail(fmt.Errorf("verbs: %w", err))
		// No completion will tell a link that is armed.
		if q.waker != nil {
			q.waker.Wake()
		}
	}
}

// write returns a request that copies n bytes of from to the peer.
func (q *queue) write(to ibv.Remote, from *ibv.Region, offset, n int) ibv.Request {
	r := ibv.Request{Op: ibv.OpWrite, Local: from.Span(offset, n), Remote: to}
	if n <= q.qp.MaxInline {
		r.Flags = ibv.Inline
	}
	return r
}

// reap takes in completions, and reports whether it left none. A peer that
// ignores its credit cannot keep it here.
func (q *queue) reap() (empty bool) {
	for range (sendDepth+receiveDepth)/reapBatch + 1 {
		if q.err() != nil {
			return true
		}
		n, err := q.cq.Poll(q.completions[:])
		used := 0
		for i := range n {
			switch c := &q.completions[i]; {
			case c.Status != ibv.Success:
				q.fail(fmt.Errorf("verbs: %v", c.Status))
			case c.ID != 0:
				q.retired = c.ID
			default:
				used++
				q.hear(c)
			}
		}
		if err == nil {
			err = q.qp.PostReceives(emptyReceives[:used]...)
		}
		if err != nil {
			q.fail(fmt.Errorf("verbs: %w", err))
		}
		if n < reapBatch {
			return true
		}
	}
	return false
}

func (q *queue) hear(c *ibv.Completion) {
	value, ok := c.Immediate()
	switch kind := value >> 24; {
	case ok && kind == bellFrames:
		q.answered++
	case ok && kind == bellCredit:
		q.room += int(uint16(value)) * headerBytes
		q.bells += int(uint8(value >> 16))
		if q.room > ringBytes || q.bells > bellWindow {
			q.room, q.bells = 0, 0
			q.fail(errors.New("verbs: the peer has returned more credit than we used"))
		}
	case ok && kind == bellFarewell:
		q.fail(io.EOF)
	default:
		q.fail(fmt.Errorf("verbs: the peer has sent the unknown signal %#x", value))
	}
}

// awaitSlice is how often await looks at its context.
const awaitSlice = 10 * time.Millisecond

var errSilent = errors.New("the peer's card does not answer")

// await waits until all requests have completed, the last of which is
// signalled. It gives up when none has for patience. It needs the peer's card,
// but not its program.
func (q *queue) await(ctx context.Context, patience time.Duration) error {
	retired, since := q.retired, time.Now()
	for q.retired != q.posted {
		if err := errors.Join(q.err(), ctx.Err()); err != nil {
			return err
		}
		// The clock is read first, so a pause of ours is not held against the peer.
		late := time.Since(since) > patience
		if err := q.cq.Arm(); err != nil {
			return err
		}
		switch q.reap(); {
		case q.retired != retired:
			retired, since = q.retired, time.Now()
		case late:
			return errSilent
		case q.err() == nil:
			// Whatever ends the wait, the loop looks again.
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(q.cq.FD()), Events: unix.POLLIN}}, int(awaitSlice.Milliseconds()))
		}
	}
	return nil
}
