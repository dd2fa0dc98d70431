package rpc

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/spindle-go/spindle"
)

const (
	// messageCharge stands for what a waiting message costs beside its bytes.
	messageCharge = 512
	// maxUnsent is far more answers than a client that keeps to its slots leaves
	// unread.
	maxUnsent = 1 << 16
)

// outbox sends a server's messages on one connection and never waits, so that a
// client that does not read holds up nobody.
type outbox struct {
	conn  *spindle.Conn
	log   *zerolog.Logger
	bytes atomic.Int64 // in unsent

	mu      sync.Mutex
	unsent  []unsent
	emptied chan struct{} // nil unless collect runs
}

type unsent struct {
	request *spindle.Request
	charge  int64
}

// send sends a short message, from a copy if it has to wait. A failure means that
// the connection is ending, which the client sees for itself.
func (o *outbox) send(tag spindle.Tag, data []byte) {
	if err := o.conn.TrySend(tag, data); err != nil && errors.Is(err, spindle.ErrWouldBlock) {
		o.post(tag, bytes.Clone(data))
	}
}

// post sends data, which it keeps until it has left.
func (o *outbox) post(tag spindle.Tag, data []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.unsent) > maxUnsent {
		return
	}
	charge := int64(len(data) + messageCharge)
	o.bytes.Add(charge)
	o.unsent = append(o.unsent, unsent{o.conn.PostSend(tag, data), charge})
	if len(o.unsent) > maxUnsent {
		o.log.Warn().Str("peer", o.conn.PeerName()).Msg("a client keeps calling and reads no answers; its connection is aborted")
		go o.conn.Abort()
	}
	if o.emptied == nil {
		o.emptied = make(chan struct{})
		go o.collect()
	}
}

// collect accounts for the posted messages as they leave.
func (o *outbox) collect() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.unsent) != 0 {
		first := o.unsent[0]
		o.mu.Unlock()
		_, _ = first.request.Wait(context.Background()) // it ends with the connection at the latest
		first.request.Release()
		o.mu.Lock()
		o.bytes.Add(-first.charge)
		o.unsent = o.unsent[1:]
	}
	close(o.emptied)
	o.unsent, o.emptied = nil, nil
}

// flush waits until all has reached the peer or the connection has ended. It
// reports false if ctx ends first.
func (o *outbox) flush(ctx context.Context) bool {
	o.mu.Lock()
	emptied := o.emptied
	o.mu.Unlock()
	if emptied != nil {
		select {
		case <-emptied:
		case <-ctx.Done():
			return false
		}
	}
	return o.conn.Flush(ctx) == nil || ctx.Err() == nil
}
