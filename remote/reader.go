package remote

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"runtime"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/spindle-go/spindle"
)

const (
	// maxTargets bounds a reader's memory of the actors that it has delivered to.
	maxTargets = 256
	// maxDelivered is how many records a busy reader takes before actors get a turn.
	maxDelivered = 256
	// crowd is how many records in one turn make it pay to batch the answers.
	crowd = 3
)

var (
	errReserved   = errors.New("the actor is closed to other nodes")
	errBadSender  = errors.New("it names a sender that is closed to other nodes")
	errNotForUser = errors.New("a system message was sent as a user's message")
)

// reader turns one peer's records into deliveries. It belongs to one goroutine.
type reader struct {
	r     *Remote
	p     *peer
	types protoTypes
	// targets holds PIDs of actors. Each remembers its process while that lives.
	targets    map[string]*actor.PID
	lastSender *actor.PID
	delivered  int // records since it last gave way
}

func newReader(p *peer) *reader {
	return &reader{r: p.r, p: p, targets: map[string]*actor.PID{}}
}

// run returns what ended the peer.
func (rd *reader) run(buf []byte) error {
	for {
		status, err := rd.p.recv(buf)
		switch {
		case err != nil:
		case status.Tag == tagRecords:
			err = rd.records(buf[:status.N])
		case status.Tag == tagLarge:
			err = rd.large(buf[:status.N], buf)
		default:
			err = fmt.Errorf("%w: tag %#x", errMalformed, status.Tag)
		}
		if err != nil {
			return err
		}
		rd.giveWay()
	}
}

// giveWay lets the goroutines run that the deliveries have woken. They are next
// in line on this thread, where they would otherwise wait while Recv spins.
func (rd *reader) giveWay() {
	if rd.delivered < maxDelivered {
		if _, err := rd.p.conn.TryProbe(spindle.AnyTag); err == nil {
			return
		}
	}
	if out := &rd.p.out; rd.delivered < crowd && out.crowded.Load() {
		out.crowded.Store(false)
	}
	rd.delivered = 0
	runtime.Gosched()
}

// large receives an announced record. Of one above the limit it takes what fits
// in buf, which is enough to tell its sender.
func (rd *reader) large(announcement, buf []byte) error {
	c := cursor{rest: announcement}
	length := c.number(math.MaxInt32)
	if c.bad || length <= frameSize {
		return fmt.Errorf("%w: announcement", errMalformed)
	}
	fits := length <= uint64(rd.r.config.MaxMessage)
	if fits {
		buf = make([]byte, length)
	}
	status, err := rd.p.recv(buf)
	switch {
	case err != nil && !errors.Is(err, spindle.ErrTruncated):
		return err
	case status.Tag != tagRecords || uint64(status.Len) != length:
		return fmt.Errorf("%w: not the one that was announced", errMalformed)
	case fits:
		return rd.records(buf)
	}
	var h head
	c = cursor{rest: buf}
	kind := recordKind(c.number(uint64(kindRequest)))
	if c.head(kind, &h); c.bad || kind < kindMessage {
		return fmt.Errorf("%w: a large record that is no message", errMalformed)
	}
	rd.reject(undecodable, &h, rd.r.errTooLarge(length))
	return nil
}

func (rd *reader) records(data []byte) error {
	c := cursor{rest: data}
	var h head
	var encoded []byte // of h: a run of messages for one actor has it parsed once
	for len(c.rest) != 0 {
		if rd.delivered++; rd.delivered == crowd {
			rd.p.out.crowded.Store(true)
		}
		start := c.rest
		if encoded != nil && bytes.HasPrefix(start, encoded) {
			c.rest = start[len(encoded):]
		} else if kind := recordKind(c.number(math.MaxUint8)); kind == kindMessage || kind == kindRequest {
			c.head(kind, &h)
			encoded = start[:len(start)-len(c.rest)]
		} else {
			if record := c.control(kind); !c.bad {
				if err := rd.control(record); err != nil {
					return err
				}
			}
			continue
		}
		if headers, body := c.headers(), c.body(); !c.bad {
			rd.message(&h, headers, body)
		}
	}
	if c.bad {
		return fmt.Errorf("%w: record", errMalformed)
	}
	return nil
}

func (rd *reader) message(h *head, headers map[string]string, body []byte) {
	r := rd.r
	defer r.logPanic()
	target, proc := rd.target(h)
	sender, ok := rd.sender(h)
	if !ok {
		rd.reject(refused, h, errBadSender)
		return
	}
	if isReserved(target.Id) {
		rd.reject(refused, h, errReserved)
		return
	}
	message, err := rd.decode(h, body)
	if err != nil {
		rd.reject(undecodable, h, err)
		return
	}
	if _, ok := message.(actor.SystemMessage); ok {
		rd.reject(refused, h, errNotForUser)
		return
	}
	if sender != nil || headers != nil {
		message = &actor.MessageEnvelope{Header: headers, Message: message, Sender: sender}
	}
	r.counters.received.Add(1)
	if proc != nil {
		if proc == r.system.DeadLetter {
			r.missing.note(target, rd.p, h.typeName)
		}
		proc.SendUserMessage(target, message)
		return
	}
	if r.root.Send(target, message); r.missing.latest.Load() == target {
		delete(rd.targets, target.Id)
		r.missing.note(target, rd.p, h.typeName)
	}
}

// target gives the process too, if it had to look it up.
func (rd *reader) target(h *head) (*actor.PID, actor.Process) {
	if pid := rd.targets[string(h.target)]; pid != nil && pid.RequestId == h.targetRequest {
		return pid, nil
	}
	pid := &actor.PID{Address: rd.r.address, Id: string(h.target), RequestId: h.targetRequest}
	proc, _ := rd.r.system.ProcessRegistry.GetLocal(pid.Id)
	// A PID notices the end of an actor, but not that of a future.
	if _, ok := proc.(*actor.ActorProcess); ok {
		if len(rd.targets) == maxTargets {
			clear(rd.targets)
		}
		rd.targets[pid.Id] = pid
	}
	return pid, proc
}

// sender refuses one through which an answer would reach a reserved actor here.
func (rd *reader) sender(h *head) (pid *actor.PID, ok bool) {
	if !h.hasSender {
		return nil, true
	}
	address := rd.p.address()
	if len(h.senderAddress) != 0 && string(h.senderAddress) != noHost {
		address = string(h.senderAddress)
	}
	if s := rd.lastSender; s != nil && s.Id == string(h.senderID) && s.Address == address && s.RequestId == h.senderRequest {
		return s, true
	}
	pid = &actor.PID{Address: address, Id: string(h.senderID), RequestId: h.senderRequest}
	if address != rd.r.address {
		rd.lastSender = pid
	} else if isReserved(pid.Id) {
		return nil, false
	}
	return pid, true
}

func (rd *reader) decode(h *head, body []byte) (_ any, err error) {
	defer recoverInto(&err)
	if len(h.codec) == 0 {
		return rd.types.decode(h.typeName, body)
	}
	for _, codec := range rd.r.config.Codecs {
		if codec.Name() == string(h.codec) {
			message, err := codec.Decode(string(h.typeName), body)
			if err == nil && message == nil {
				err = fmt.Errorf("codec %q gave no message", h.codec)
			}
			return message, err
		}
	}
	return nil, fmt.Errorf("unknown codec %q: add it to Config.Codecs", h.codec)
}

func (rd *reader) reject(f fate, h *head, why error) {
	l := letter{message: &Undecodable{Codec: string(h.codec), Type: string(h.typeName), Err: why}}
	l.target, _ = rd.target(h)
	l.sender, _ = rd.sender(h)
	rd.r.deadLetter(f, l, why)
	rd.r.failFuture(l)
}

func (rd *reader) control(c control) error {
	r, p := rd.r, rd.p
	switch c.kind {
	case kindWatch:
		return p.onWatch(c)
	case kindUnwatch:
		p.watched.remove(c.serial)
	case kindTerminated:
		return p.onTerminated(c)
	case kindStop:
		pid := r.system.NewLocalPID(c.id)
		if isReserved(c.id) || isFuture(c.id) {
			r.deadLetter(refused, letter{target: pid, message: &actor.Stop{}}, errReserved)
		} else {
			r.guard(func() { r.root.Stop(pid) })
		}
	case kindSpawn:
		return p.onSpawn(c)
	case kindSpawned:
		p.onSpawned(c)
	case kindLost:
		return p.onLost(c)
	default:
		return fmt.Errorf("%w: record of kind %d", errMalformed, c.kind)
	}
	return nil
}
