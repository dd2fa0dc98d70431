package remote

import (
	"errors"
	"fmt"
	"sync"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/spindle-go/spindle"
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

// encode runs on the sender's goroutine, so a message may be changed as soon as
// it has been sent.
func (r *Remote) encode(dst []byte, target *actor.PID, e *actor.MessageEnvelope) (_ []byte, err error) {
	defer recoverInto(&err)
	codec, codecName, typeName, err := r.codecFor(e.Message)
	if err != nil {
		return nil, err
	}
	if dst, err = appendHead(dst, target, e.Sender, r.address, codecName, typeName); err != nil {
		return nil, err
	}
	if dst, err = appendHeaders(dst, e.Header); err != nil {
		return nil, err
	}
	dst = beginBody(dst)
	start := len(dst)
	if codec != nil {
		dst, err = codec.Append(dst, e.Message)
	} else {
		dst, err = appendProto(dst, e.Message.(proto.Message), r.address)
	}
	switch {
	case err != nil:
		return nil, err
	case len(dst) < start:
		return nil, fmt.Errorf("codec %q did not append to what it was given", codecName)
	case len(dst) > r.config.MaxMessage:
		return nil, r.errTooLarge(uint64(len(dst)))
	}
	endBody(dst, start)
	return dst, nil
}

// codecFor gives a nil codec for protobuf.
func (r *Remote) codecFor(message any) (codec Codec, codecName, typeName string, err error) {
	for _, codec := range r.config.Codecs {
		if typeName, ok := codec.TypeName(message); ok {
			return codec, codec.Name(), typeName, nil
		}
	}
	if m, ok := message.(proto.Message); ok {
		return nil, "", string(m.ProtoReflect().Descriptor().FullName()), nil
	}
	return nil, "", "", fmt.Errorf("%T is not a protobuf message, and no codec takes it: add one to Config.Codecs", message)
}

func (r *Remote) errTooLarge(n uint64) error {
	return fmt.Errorf("%w: %d bytes, and Config.MaxMessage is %d", spindle.ErrTooLarge, n, r.config.MaxMessage)
}
