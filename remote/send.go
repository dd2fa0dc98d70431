package remote

import (
	"errors"
	"fmt"
	"sync"

	"github.com/asynkron/protoactor-go/actor"
)

// process stands for every actor at another address. A PID keeps its process for
// good, so this one holds no route and looks it up each time.
type process Remote

var scratch = sync.Pool{New: func() any { return new([frameSize]byte) }}

var errSystemMessage = errors.New("of the system messages, only Watch, Unwatch and Stop can be sent to another node")

func (p *process) SendUserMessage(pid *actor.PID, message any) {
	r := (*Remote)(p)
	envelope := actor.MessageEnvelope{Message: message}
	if e, ok := message.(*actor.MessageEnvelope); ok && e != nil {
		envelope = *e
	}
	if _, ok := envelope.Message.(actor.SystemMessage); ok {
		p.SendSystemMessage(pid, envelope.Message)
		return
	}
	l := letter{target: pid, message: envelope.Message, sender: envelope.Sender}
	buf := scratch.Get().(*[frameSize]byte)
	defer scratch.Put(buf)
	record, err := r.encode(buf[:0], pid, &envelope)
	if err != nil {
		r.deadLetter(unencodable, l, err)
		r.failFuture(l)
		return
	}
	if err := r.post(pid.Address, func(out *outbox) error { return out.put(record, l) }); err != nil {
		r.deadLetter(fateOf(err), l, err)
		return
	}
	r.counters.sent.Add(1)
}

func (p *process) SendSystemMessage(pid *actor.PID, message any) {
	r := (*Remote)(p)
	switch m := message.(type) {
	case *actor.Stop:
		p.Stop(pid)
		return
	case *actor.Watch:
		if m.GetWatcher() != nil {
			r.watch(pid, m.Watcher)
			return
		}
	case *actor.Unwatch:
		if m.GetWatcher() != nil {
			r.unwatch(r.watchKey(pid, m.Watcher))
			return
		}
	}
	// Proto.Actor answers a Watch among the dead letters, and would panic at this one.
	if _, ok := message.(*actor.Watch); ok {
		message = &Undecodable{Type: "actor.Watch", Err: errSystemMessage}
	}
	r.deadLetter(unencodable, letter{target: pid, message: message}, errSystemMessage)
}

func (p *process) Stop(pid *actor.PID) {
	r := (*Remote)(p)
	l := letter{target: pid, message: &actor.Stop{}}
	if err := checkNames(pid.Id); err != nil {
		r.deadLetter(unencodable, l, err)
		return
	}
	err := r.post(pid.Address, func(out *outbox) error { return out.putControl(control{kind: kindStop, id: pid.Id}, l) })
	if err != nil {
		r.deadLetter(fateOf(err), l, err)
	}
}

func checkNames(names ...string) error {
	for _, name := range names {
		if len(name) > maxName {
			return fmt.Errorf("a name has %d bytes, and the limit is %d", len(name), maxName)
		}
	}
	return nil
}
