package verbs

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/verbs/internal/ibv"
)

const (
	maxOperations = 32
	// The engine registers four pieces of a message at a time, which must fit the
	// usual memlock limit of 8 MiB. And frames queue behind a long operation.
	maxOperationBytes = 1 << 20
	// Copying this much costs less than a registration.
	maxBounceBytes = bounceBytes / 2
	// A message that does not fit the ring waits for round trips anyway.
	readFromBytes = ringBytes
	// A write and its confirmation.
	operationRequests = 2
)

// operation is one that Completed has not counted. Its bytes are in the bounce
// memory, or else the caller's buffer is registered.
type operation struct {
	lastRequest uint64
	registered  *ibv.Region
	// bounced is copied to result, if there is one, at completion.
	bounced, result []byte
	bounceEnd       uint64
}

// operations is a ring of them, oldest first. The bounce memory is a ring too.
type operations struct {
	list                   [maxOperations]operation
	started, completed     uint64
	bounceHead, bounceTail uint64
	abandoned              bool
}

func (l *link) Limits() plugins.AccessLimits {
	return plugins.AccessLimits{MaxBytes: min(l.transport.device.MaxMessage, maxOperationBytes), ReadFrom: readFromBytes}
}

func (l *link) Post(op plugins.Operation) error {
	request, err := l.translate(op)
	if err != nil {
		return err
	}
	q, ops := &l.q, &l.ops
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case l.halted || q.err() != nil:
		return errEnded
	case ops.started-ops.completed == maxOperations:
		return plugins.ErrBusy
	}
	entry, memory, at, err := l.place(op)
	if err != nil {
		return err
	}
	if op.Kind == plugins.Write {
		q.post(q.write(request.Remote, memory, at, len(op.Local)), l.confirmation())
	} else {
		request.Local = memory.Span(at, len(op.Local))
		q.post(request)
	}
	entry.lastRequest, entry.bounceEnd = q.posted, ops.bounceHead
	ops.list[ops.started%maxOperations] = entry
	ops.started++
	return nil
}

// confirmation is a read that completes when earlier writes are in the peer's
// memory. A write's own completion says only that its card has them.
func (l *link) confirmation() ibv.Request {
	return ibv.Request{Op: ibv.OpRead, Flags: ibv.Signaled, Local: l.local.Span(sinkAt, wordBytes), Remote: l.peer.Add(proofAt)}
}

// translate refuses what the peer's card would, since that breaks the link.
func (l *link) translate(op plugins.Operation) (ibv.Request, error) {
	r := ibv.Request{Flags: ibv.Signaled, Operand: op.Operand, Compare: op.Compare}
	t, err := parseToken(op.Token)
	if err != nil {
		return r, err
	}
	right, size := plugins.MayAtomic, uint64(len(op.Local))
	switch op.Kind {
	case plugins.Read:
		r.Op, right = ibv.OpRead, plugins.MayRead
	case plugins.Write:
		r.Op, right = ibv.OpWrite, plugins.MayWrite
	case plugins.FetchAdd:
		r.Op = ibv.OpFetchAdd
	case plugins.CompareSwap:
		r.Op = ibv.OpCompareSwap
	default:
		return r, fmt.Errorf("verbs: there is no operation of kind %d", op.Kind)
	}
	r.Remote = t.start.Add(int(op.Offset))
	switch limit := l.Limits().MaxBytes; {
	case t.rights&right == 0:
		return r, errors.New("verbs: the peer's region does not allow the operation")
	case size == 0 || size > uint64(limit):
		return r, fmt.Errorf("verbs: an operation of %d bytes: want 1 to %d", size, limit)
	case op.Offset < 0 || size > t.size || uint64(op.Offset) > t.size-size:
		return r, fmt.Errorf("verbs: %d bytes at offset %d are outside a region of %d", size, op.Offset, t.size)
	case right != plugins.MayAtomic:
	case !l.transport.device.Atomics:
		return r, errors.New("verbs: our card has no atomics")
	case size != wordBytes || r.Remote.Addr%wordBytes != 0:
		return r, errors.New("verbs: an atomic needs an aligned word of 8 bytes")
	}
	return r, nil
}

// place returns registered memory for the operation's bytes, and their offset.
func (l *link) place(op plugins.Operation) (entry operation, memory *ibv.Region, at int, err error) {
	if len(op.Local) > maxBounceBytes {
		access := ibv.LocalWrite
		if op.Kind == plugins.Write {
			access = 0
		}
		entry.registered, err = l.domain.Register(op.Local, access)
		if errors.Is(err, unix.ENOMEM) && l.ops.pinning() {
			return entry, nil, 0, plugins.ErrBusy
		}
		return entry, entry.registered, 0, l.transport.notice(err)
	}
	at, ok := l.ops.reserveBounce(padded(len(op.Local)))
	if !ok {
		return entry, nil, 0, plugins.ErrBusy
	}
	entry.bounced = l.local.Bytes()[bounceAt+at:][:len(op.Local)]
	if op.Kind == plugins.Write {
		copy(entry.bounced, op.Local)
	} else {
		entry.result = op.Local
	}
	return entry, l.local, bounceAt + at, nil
}

// reserveBounce finds n bytes that lie together. With nothing pending it cannot
// fail, since n is at most half the memory.
func (o *operations) reserveBounce(n int) (at int, ok bool) {
	start := o.bounceHead
	if toEnd := bounceBytes - start%bounceBytes; uint64(n) > toEnd {
		start += toEnd
	}
	if start+uint64(n)-o.bounceTail > bounceBytes {
		return 0, false
	}
	o.bounceHead = start + uint64(n)
	return int(start % bounceBytes), true
}

func (l *link) Completed() uint64 {
	q, ops := &l.q, &l.ops
	q.mu.Lock()
	defer q.mu.Unlock()
	if ops.pending() {
		q.reap()
	}
	for ops.finished(q.retired) {
		op := &ops.list[ops.completed%maxOperations]
		if err := op.registered.Close(); err != nil {
			q.fail(fmt.Errorf("verbs: %w", err))
			break
		}
		copy(op.result, op.bounced)
		ops.bounceTail = op.bounceEnd
		*op = operation{}
		ops.completed++
	}
	return ops.completed
}

func (o *operations) pending() bool { return o.started != o.completed && !o.abandoned }

// finished reports whether the oldest operation's requests are among the retired.
func (o *operations) finished(retired uint64) bool {
	return o.pending() && o.list[o.completed%maxOperations].lastRequest <= retired
}

// pinning reports whether a completion will give pinned memory back.
func (o *operations) pinning() bool {
	for i := range o.list {
		if o.list[i].registered != nil {
			return true
		}
	}
	return false
}

// abandon lets go of the callers' buffers. The queue pair is gone.
func (o *operations) abandon() (err error) {
	o.abandoned = true
	for i := range o.list {
		err = errors.Join(err, o.list[i].registered.Close())
		o.list[i] = operation{}
	}
	return err
}
