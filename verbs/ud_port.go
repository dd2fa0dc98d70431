package verbs

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/verbs/internal/datagram"
	"github.com/spindle-go/spindle/verbs/internal/ibv"
)

const (
	udReceives = 512
	udSends    = 128
	// udBatch is how many entries go through one call into C.
	udBatch = 16
	// udLead precedes each datagram in its slot. It holds the route header, and
	// keeps the datagram on a cache line's boundary.
	udLead = 64
)

// udPort is a datagram.Port on a queue pair. One region holds its slots: first
// those for receives, which are posted and filled in a circle, then those for sends.
type udPort struct {
	device         *ibv.Device
	domain         *ibv.Domain
	region         *ibv.Region
	recvCQ, sendCQ *ibv.CQ
	qp             *ibv.QP
	qkey           uint32

	// awaited is the first word of the slot that the card fills next. It is cleared
	// before the slot is posted, and no datagram of ours begins with zeros.
	awaited  atomic.Pointer[atomic.Uint32]
	arrivals [udBatch]ibv.Completion
	reposts  [udBatch]ibv.Receive

	channel   *os.File // a duplicate of recvCQ's descriptor, in Go's netpoller
	poller    syscall.RawConn
	takeEvent func(uintptr) bool // made once; it and eventErr belong to Wait
	eventErr  error

	udSender
}

func openUDPort(device *ibv.Device) (*udPort, error) {
	if err := device.Check(); err != nil {
		return nil, err
	}
	p := &udPort{device: device}
	if err := p.open(); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *udPort) open() (err error) {
	if p.domain, err = p.device.NewDomain(); err != nil {
		return err
	}
	if p.region, err = p.domain.Register(make([]byte, p.slot(udReceives+udSends)-udLead), ibv.LocalWrite); err != nil {
		return err
	}
	if p.recvCQ, err = p.device.NewCQ(udReceives); err != nil {
		return err
	}
	if p.sendCQ, err = p.device.NewCQ(udSends); err != nil {
		return err
	}
	// With a key of its own, the card drops what was meant for an earlier queue
	// pair of the same number.
	var key [4]byte
	_, _ = rand.Read(key[:]) // never fails
	p.qkey = binary.LittleEndian.Uint32(key[:]) >> 1
	p.qp, err = p.domain.NewQP(ibv.QPConfig{
		Kind: ibv.Datagram, SendCQ: p.sendCQ, RecvCQ: p.recvCQ,
		Sends: udSends, Receives: udReceives, Inline: udInline, QKey: p.qkey,
	})
	for i := 0; i < udReceives && err == nil; i++ {
		err = p.qp.PostReceives(p.vacate(i))
	}
	if err != nil {
		return err
	}
	p.awaited.Store(p.region.Word(p.slot(0)))
	return p.watchChannel()
}

func (p *udPort) watchChannel() error {
	fd, err := unix.FcntlInt(uintptr(p.recvCQ.FD()), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("duplicate a completion channel: %w", err)
	}
	p.channel = os.NewFile(uintptr(fd), "completion channel")
	p.takeEvent = func(uintptr) (taken bool) {
		taken, p.eventErr = p.recvCQ.TakeEvent()
		return taken || p.eventErr != nil
	}
	p.poller, err = p.channel.SyscallConn()
	return err
}

// slot returns the offset of a slot's datagram.
func (p *udPort) slot(i int) int { return i*(udLead+p.device.Address.MTU) + udLead }

func (p *udPort) vacate(i int) ibv.Receive {
	p.region.Word(p.slot(i)).Store(0)
	return ibv.Receive{ID: uint64(i), Local: p.region.Span(p.slot(i)-ibv.RouteHeader, ibv.RouteHeader+p.device.Address.MTU)}
}

func (p *udPort) Limits() datagram.Limits {
	return datagram.Limits{MTU: p.device.Address.MTU, Depth: udReceives}
}

// Address is the queue pair's number and key, and then the port's address.
func (p *udPort) Address() []byte {
	b := binary.LittleEndian.AppendUint32(nil, p.qp.Number)
	return p.device.Address.Append(binary.LittleEndian.AppendUint32(b, p.qkey))
}

func (p *udPort) Pending() bool { return p.awaited.Load().Load() != 0 }

func (p *udPort) Receive(deliver func([]byte)) (more bool, err error) {
	n, err := p.recvCQ.Poll(p.arrivals[:])
	if n == 0 {
		return false, err
	}
	for i := range n {
		c := &p.arrivals[i]
		if c.Status != ibv.Success {
			return false, fmt.Errorf("receive a datagram on %v: %v", p.device, c.Status)
		}
		if size := int(c.Len) - ibv.RouteHeader; size >= 0 {
			deliver(p.region.Bytes()[p.slot(int(c.ID)):][:size])
		}
		p.reposts[i] = p.vacate(int(c.ID))
	}
	p.awaited.Store(p.region.Word(p.slot(int(p.arrivals[n-1].ID+1) % udReceives)))
	return n == udBatch, p.qp.PostReceives(p.reposts[:n]...)
}

func (p *udPort) Notify() error { return p.recvCQ.Arm() }

func (p *udPort) Wait() error {
	if err := p.poller.Read(p.takeEvent); err != nil {
		return err
	}
	return p.eventErr
}

func (p *udPort) Interrupt() { p.channel.Close() }

func (p *udPort) Close() error {
	p.channel.Close()
	p.finishSends()
	err := p.qp.Close()
	p.freeRoutes(p.queued)
	return errors.Join(err, p.sendCQ.Close(), p.recvCQ.Close(), p.region.Close(), p.domain.Close())
}
