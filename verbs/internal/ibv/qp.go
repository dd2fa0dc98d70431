package ibv

import (
	"errors"
	"math/bits"

	"golang.org/x/sys/unix"
)

// QPConfig describes a queue pair.
type QPConfig struct {
	Kind Kind
	// SendCQ and RecvCQ may be the same.
	SendCQ, RecvCQ *CQ
	// Sends and Receives are the depths of the two queues.
	Sends, Receives int
	// Inline is the length of inline data that is wished for.
	Inline int
	// QKey is what a datagram must carry to be received. Its top bit is 0.
	QKey uint32
}

// QP is a queue pair. Post is called by one goroutine at a time, and so is
// PostReceives.
type QP struct {
	// Number names it to peers.
	Number uint32
	// MaxInline is the longest Inline request, and may be 0.
	MaxInline int

	device *Device
	handle uintptr
	chains *chains
	unpin  func()
}

// NewQP makes a queue pair, on which receives may be posted. A Datagram one is
// ready to send, and a Reliable one after Connect.
func (p *Domain) NewQP(c QPConfig) (*QP, error) {
	d := p.device
	q := &QP{device: d, chains: new(chains)}
	// No query tells how much inline data a card takes.
	for inline := c.Inline; q.handle == 0; inline /= 2 {
		init := cQPInit{
			sendCQ: c.SendCQ.handle, recvCQ: c.RecvCQ.handle, kind: c.Kind, inline: uint32(inline),
			sends: uint32(c.Sends), receives: uint32(c.Receives), sendSpans: 1, recvSpans: 1,
		}
		var err error
		q.handle, err = create("make a queue pair", d.lib.createQP, val(p.handle), ref(&init))
		if err != nil && (inline == 0 || !errors.Is(err, unix.EINVAL)) {
			return nil, err
		}
		q.MaxInline = int(init.inline)
	}
	q.Number, q.unpin = peek[cQP](q.handle).number, pin(q.chains)
	if err := q.prepare(c); err != nil {
		return nil, errors.Join(err, q.Close())
	}
	return q, nil
}

func (q *QP) prepare(c QPConfig) error {
	const what = "prepare a queue pair"
	attr := cQPAttr{state: stateInit, port: uint8(q.device.Port), qkey: c.QKey}
	if c.Kind == Reliable {
		// Each Region narrows this.
		attr.access = RemoteRead | RemoteWrite
		if q.device.Atomics {
			attr.access |= RemoteAtomic
		}
		return q.modify(what, attr, setPartition|setPort|setAccess)
	}
	if err := q.modify(what, attr, setPartition|setPort|setQKey); err != nil {
		return err
	}
	if err := q.modify(what, cQPAttr{state: stateReadyToReceive}, 0); err != nil {
		return err
	}
	return q.modify(what, cQPAttr{state: stateReadyToSend}, setSendPSN)
}

func (q *QP) modify(what string, attr cQPAttr, mask int) error {
	return invoke(what, q.device.lib.modifyQP, val(q.handle), ref(&attr), val(mask|setState))
}

// Peer is the other end of a Reliable queue pair.
type Peer struct {
	Address Address
	Number  uint32
	// SendPSN and RecvPSN are the 24-bit numbers of our first packet and of its.
	SendPSN, RecvPSN uint32
	// ReadsOut and ReadsIn are at most the Device's, and at most the peer's
	// ReadsIn and ReadsOut.
	ReadsOut, ReadsIn uint8
}

// A packet is sent again after 4.096 µs << ackTimeout, which is 0.27 s, so a
// silent card fails a request in about 2 s. The code for a busy peer's delay
// stands for 0.64 ms. A count of 7 would mean for ever: for busyRetries on every
// card, and for retries on Soft-RoCE.
const (
	ackTimeout  = 16
	retries     = 6
	busyDelay   = 12
	busyRetries = 6
)

// Connect joins a Reliable queue pair to its peer. It sends nothing, but may
// block as NewRoute does.
func (q *QP) Connect(peer Peer) error {
	path, err := q.device.pathTo(peer.Address)
	if err != nil {
		return err
	}
	what := "connect " + q.device.String() + " to " + peer.Address.String()
	mtu := min(q.device.Address.MTU, peer.Address.MTU)
	err = q.modify(what, cQPAttr{
		state: stateReadyToReceive, path: path, mtu: uint32(bits.TrailingZeros(uint(mtu / 128))),
		peer: peer.Number, recvPSN: peer.RecvPSN, readsIn: peer.ReadsIn, busyDelay: busyDelay,
	}, setPath|setMTU|setPeer|setRecvPSN|setReadsIn|setBusyDelay)
	if err != nil {
		return err
	}
	return q.modify(what, cQPAttr{
		state: stateReadyToSend, sendPSN: peer.SendPSN, readsOut: peer.ReadsOut,
		timeout: ackTimeout, retries: retries, busyRetries: busyRetries,
	}, setSendPSN|setReadsOut|setTimeout|setRetries|setBusyRetries)
}

// Close destroys the queue pair. Then the card touches no memory on its behalf.
func (q *QP) Close() error {
	if q == nil || q.handle == 0 {
		return nil
	}
	if err := destroy("free a queue pair", q.device.lib.destroyQP, &q.handle); err != nil {
		return err
	}
	q.unpin()
	return nil
}
