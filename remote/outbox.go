package remote

import (
	"context"
	"encoding/binary"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// letterCharge is about what a queued message costs beside its encoding.
	letterCharge = 64
	// controlsPerWatch sizes the room for control records: each watch that may
	// exist needs a watch and an unwatch one way and a terminated the other, and
	// the fourth is for stops and spawns.
	controlsPerWatch = 4
	// streamLength messages within streamTime are a stream. No dialogue is so fast.
	streamLength = 32
	streamTime   = 64 * time.Microsecond
)

var (
	errQueueFull   = errors.New("the node takes messages more slowly than they are sent: see Config.QueueLimit")
	errControlFull = errors.New("the node has fallen too far behind with watches and stops: see Config.MaxWatches")
)

// batch is records that travel as one message: a frame's worth, or one large.
type batch struct {
	data     []byte
	letters  []letter
	charge   int // against QueueLimit
	controls int
}

var batches = sync.Pool{New: func() any { return &batch{data: make([]byte, 0, frameSize)} }}

func (b *batch) recycle() {
	if cap(b.data) == frameSize {
		clear(b.letters)
		*b = batch{data: b.data[:0], letters: b.letters[:0]}
		batches.Put(b)
	}
}

// outbox holds what waits for one node: records to be sent, and watches and
// spawns to be answered.
type outbox struct {
	r    *Remote
	peer *peer // nil in the outbox of a dial, which only collects
	// giveUp makes the owner close the outbox.
	giveUp context.CancelCauseFunc

	// crowded says that more messages are about to be sent: they have been going
	// out rapidly, or coming in several at a time. They then queue, and share a
	// frame and its system call. It is only a hint, so anybody may set it.
	crowded atomic.Bool

	mu       sync.Mutex
	closed   error
	queue    []*batch
	charge   int           // of the queue, and of the batch being written
	controls int           // likewise
	writing  chan struct{} // while a writer runs; closed when it ends
	direct   uint          // messages that were sent without queueing
	directAt time.Time     // when that was last a multiple of streamLength
	watches  watchTable
	spawns   map[uint64]chan<- spawnResult
}

// put sends a message's record or queues it. It keeps a record that is longer
// than a frame, and copies any other.
func (o *outbox) put(record []byte, l letter) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.closed != nil:
		return o.closed
	case o.trySend(record):
		o.noteDirect()
		return nil
	case o.charge >= o.r.config.QueueLimit:
		return errQueueFull
	}
	charge := len(record) + letterCharge
	o.enqueue(record, l).charge += charge
	o.charge += charge
	return nil
}

// putControl is put for a record that a full queue does not turn away. A letter
// without a target stands for none.
func (o *outbox) putControl(c control, l letter) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.putControlLocked(c, l)
}

// putControlLocked ends the connection rather than drop a record: that tells the
// watchers on both sides, and empties both tables.
func (o *outbox) putControlLocked(c control, l letter) error {
	record := c.append(nil)
	switch {
	case o.closed != nil:
		return o.closed
	case o.trySend(record):
		return nil
	case o.controls/controlsPerWatch >= o.r.config.MaxWatches:
		o.giveUp(errControlFull)
		return errControlFull
	}
	o.enqueue(record, l).controls++
	o.controls++
	return nil
}

// trySend is the fast path: from the sender's goroutine into the link.
func (o *outbox) trySend(record []byte) bool {
	return o.writing == nil && o.peer != nil && len(record) <= frameSize && !o.crowded.Load() &&
		o.peer.conn.TrySend(tagRecords, record) == nil
}

// noteDirect takes a rapid stream of messages for a crowd: the receiver gets
// through a full frame much faster than through as many frames of one.
func (o *outbox) noteDirect() {
	if o.direct++; o.direct%streamLength == 0 {
		now := time.Now()
		if now.Sub(o.directAt) < streamTime {
			o.crowded.Store(true)
		}
		o.directAt = now
	}
}

func (o *outbox) enqueue(record []byte, l letter) *batch {
	var b *batch
	switch n := len(o.queue); {
	case len(record) > frameSize:
		b = &batch{data: record}
		o.queue = append(o.queue, b)
	case n != 0 && len(o.queue[n-1].data)+len(record) <= frameSize:
		b = o.queue[n-1]
		b.data = append(b.data, record...)
	default:
		b = batches.Get().(*batch)
		b.data = append(b.data, record...)
		o.queue = append(o.queue, b)
	}
	if l.target != nil {
		b.letters = append(b.letters, l)
	}
	o.startWriter()
	return b
}

// startWriter may add to running, as the peer's reader closes the outbox before
// it ends.
func (o *outbox) startWriter() {
	if o.writing == nil && o.peer != nil && len(o.queue) != 0 {
		o.writing = make(chan struct{})
		o.r.running.Go(o.write)
	}
}

// write empties the queue. After a failure it goes on, making dead letters, and
// leaves ending the peer to the reader, which may have messages to deliver yet.
func (o *outbox) write() {
	if o.crowded.Load() {
		runtime.Gosched() // to the back of the crowd
	}
	for b := o.next(nil); b != nil; b = o.next(b) {
		if len(b.letters) < 2 {
			o.crowded.Store(false)
		}
		if err := o.send(b.data); err != nil {
			o.bury(b, err)
		}
	}
}

func (o *outbox) send(data []byte) error {
	p := o.peer
	if len(data) > frameSize {
		if err := p.conn.Send(p.life, tagLarge, binary.AppendUvarint(nil, uint64(len(data)))); err != nil {
			return err
		}
	}
	return p.conn.Send(p.life, tagRecords, data)
}

// next takes a batch for the writer, in exchange for the one that it is done with.
func (o *outbox) next(done *batch) *batch {
	o.mu.Lock()
	defer o.mu.Unlock()
	if done != nil {
		o.charge -= done.charge
		o.controls -= done.controls
		done.recycle()
	}
	if len(o.queue) == 0 {
		close(o.writing)
		o.queue, o.writing = nil, nil
		return nil
	}
	b := o.queue[0]
	o.queue[0], o.queue = nil, o.queue[1:]
	return b
}

func (o *outbox) bury(b *batch, why error) {
	for _, l := range b.letters {
		o.r.deadLetter(unreachable, l, why)
	}
}

// drain waits until the queue has been empty once.
func (o *outbox) drain(ctx context.Context) error {
	o.mu.Lock()
	writing := o.writing
	o.mu.Unlock()
	return await(ctx, writing)
}

// await waits for done, if there is one.
func await(ctx context.Context, done <-chan struct{}) error {
	if done == nil {
		return nil
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// adopt takes over all that a dial's outbox holds. The caller holds Remote.mu, so
// nobody else is at that one.
func (o *outbox) adopt(dial *outbox) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue = append(o.queue, dial.queue...)
	o.charge += dial.charge
	o.controls += dial.controls
	for _, w := range dial.watches.bySerial {
		o.watches.add(w)
	}
	for serial, result := range dial.spawns {
		o.expectSpawn(serial, result)
	}
	o.startWriter()
}

// close answers all that waits. No route leads to the outbox any more.
func (o *outbox) close(why error) {
	o.mu.Lock()
	queue, watches, spawns := o.queue, o.watches, o.spawns
	o.closed, o.queue, o.watches, o.spawns = why, nil, watchTable{}, nil
	for _, b := range queue {
		o.charge -= b.charge
	}
	o.mu.Unlock()
	for _, b := range queue {
		o.bury(b, why)
	}
	for _, w := range watches.bySerial {
		o.r.terminate(w, addressTerminated)
	}
	for _, result := range spawns {
		result <- spawnResult{err: why}
	}
}
