package verbs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spindle-go/spindle/verbs/internal/datagram"
	"github.com/spindle-go/spindle/verbs/internal/ibv"
)

const (
	udInline = 128
	// udLastSends is how long closing waits for the card to send what is queued.
	udLastSends = time.Second
)

// udSender is the sending half of a udPort. Datagrams are counted from 1, and take
// the send slots in a circle.
type udSender struct {
	batch       [udBatch]ibv.Request
	batched     int
	queued      uint64
	completed   uint64
	completions [udBatch]ibv.Completion
	retired     []*udRoute // closed, but the card may still read them
	sendErr     error
}

type udRoute struct {
	port *udPort
	to   ibv.Destination
	last uint64 // the latest datagram that took this route
}

// udMulticast is the highest number of a queue pair. It and the two lowest are
// reserved, and so is a key with its top bit set.
const udMulticast = 1<<24 - 1

func parseUDAddress(b []byte) (ibv.Address, ibv.Destination, error) {
	const head = 8
	if len(b) < head {
		return ibv.Address{}, ibv.Destination{}, errors.New("the peer's datagram address is cut short")
	}
	to := ibv.Destination{Number: binary.LittleEndian.Uint32(b), QKey: binary.LittleEndian.Uint32(b[4:])}
	if to.Number < 2 || to.Number >= udMulticast || to.QKey>>31 != 0 {
		return ibv.Address{}, to, fmt.Errorf("the peer names the queue pair %#x with the key %#x, of which one is reserved", to.Number, to.QKey)
	}
	address, err := ibv.ParseAddress(b[head:])
	return address, to, err
}

func (p *udPort) Route(b []byte) (datagram.Route, error) {
	address, to, err := parseUDAddress(b)
	if err == nil {
		to.Route, err = p.domain.NewRoute(address)
	}
	if err != nil {
		return nil, err
	}
	return &udRoute{port: p, to: to}, nil
}

func (r *udRoute) Queue(b []byte) bool {
	p := r.port
	if p.batched == udBatch || p.queued-p.completed == udSends {
		if p.Push() != nil {
			return true // lost; the caller's own Push tells why
		}
		if p.queued-p.completed == udSends {
			return false
		}
	}
	offset := p.slot(udReceives + int(p.queued%udSends))
	copy(p.region.Bytes()[offset:], b)
	p.queued++
	r.last = p.queued
	request := ibv.Request{ID: p.queued, Op: ibv.OpSend, Local: p.region.Span(offset, len(b)), To: r.to}
	if len(b) <= p.qp.MaxInline {
		request.Flags = ibv.Inline
	}
	p.batch[p.batched] = request
	p.batched++
	return true
}

func (r *udRoute) Close() {
	p := r.port
	p.retired = append(p.retired, r)
	p.freeRoutes(p.completed)
}

// Push asks for one completion, which stands for the whole batch.
func (p *udPort) Push() error {
	if p.batched != 0 && p.sendErr == nil {
		p.batch[p.batched-1].Flags |= ibv.Signaled
		p.sendErr = p.qp.Post(p.batch[:p.batched]...)
		p.batched = 0
	}
	if p.sendErr == nil {
		p.sendErr = p.reap()
	}
	return p.sendErr
}

func (p *udPort) reap() error {
	n, err := p.sendCQ.Poll(p.completions[:])
	for i := range n {
		c := &p.completions[i]
		if c.Status != ibv.Success {
			return fmt.Errorf("send a datagram on %v: %v", p.device, c.Status)
		}
		p.completed = c.ID
	}
	p.freeRoutes(p.completed)
	return err
}

// freeRoutes frees the closed routes that no datagram after this one has taken.
func (p *udPort) freeRoutes(datagram uint64) {
	p.retired = slices.DeleteFunc(p.retired, func(r *udRoute) bool {
		// One that cannot be freed stays, and makes the domain's Close fail.
		return r.last <= datagram && r.to.Route.Close() == nil
	})
}

// finishSends lets the last acknowledgements out before the queue pair goes.
func (p *udPort) finishSends() {
	for begun := time.Now(); p.completed != p.queued && time.Since(begun) < udLastSends; {
		if p.Push() != nil {
			return
		}
		if p.completed != p.queued {
			time.Sleep(time.Millisecond)
		}
	}
}
