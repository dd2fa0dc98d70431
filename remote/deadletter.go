package remote

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
)

// Undecodable stands, in an actor.DeadLetterEvent, for a message that could not
// be decoded or was not allowed.
type Undecodable struct {
	// Codec and Type are the peer's words, so quote them where they are shown.
	// Codec is empty for protobuf.
	Codec, Type string
	// Err says what was wrong.
	Err error
}

// letter is what a dead letter needs of a message.
type letter struct {
	target, sender *actor.PID
	message        any
}

// fate is why a message became a dead letter.
type fate uint8

const (
	overflowed fate = iota
	unreachable
	unencodable
	undecodable
	refused
	fates
)

var fateText = [fates]string{
	overflowed:  "dead letter: the queue for its node is full",
	unreachable: "dead letter: its node cannot be reached",
	unencodable: "dead letter: it cannot be encoded",
	undecodable: "dead letter: it cannot be decoded",
	refused:     "dead letter: it was refused",
}

func fateOf(err error) fate {
	switch {
	case errors.Is(err, errQueueFull):
		return overflowed
	case errors.Is(err, errShutDown):
		return refused
	}
	return unreachable
}

// logBurst is how many dead letters of one fate are logged in a second.
const logBurst = 5

// loss counts and logs one fate, so that a flood of one hides no other.
type loss struct {
	count atomic.Uint64
	log   zerolog.Logger
}

func (r *Remote) initLosses() {
	for i := range r.losses {
		r.losses[i].log = r.sampledLog()
	}
	r.missing.log, r.silenceLog = r.sampledLog(), r.sampledLog()
}

func (r *Remote) sampledLog() zerolog.Logger {
	return r.log.Sample(&zerolog.BurstSampler{Burst: logBurst, Period: time.Second})
}

// missing logs the messages from peers for actors that are not here. Proto.Actor
// makes those dead letters itself.
type missing struct {
	log zerolog.Logger
	// latest is the target of the system's latest dead letter. It tells a reader that
	// an actor it remembers has ended, without a look-up for each message.
	latest atomic.Pointer[actor.PID]
}

func (m *missing) onEvent(event any) {
	if e, ok := event.(*actor.DeadLetterEvent); ok && e != nil {
		m.latest.Store(e.PID)
	}
}

// note passes over an answer that comes after its future's timeout.
func (m *missing) note(target *actor.PID, from *peer, typeName []byte) {
	if !isFuture(target.Id) {
		m.log.Warn().Str("from", from.address()).Bytes("type", typeName).Msgf("dead letter: no actor %q", target.Id)
	}
}

// deadLetter publishes l as Proto.Actor does a local one, which also answers its
// sender with a DeadLetterResponse.
func (r *Remote) deadLetter(f fate, l letter, why error) {
	loss := &r.losses[f]
	count := loss.count.Add(1)
	if event := loss.log.Warn(); event.Enabled() {
		typeName := fmt.Sprintf("%T", l.message)
		if u, ok := l.message.(*Undecodable); ok {
			typeName = u.Type
		}
		event.Str("address", l.target.Address).Str("actor", l.target.Id).Str("type", typeName).
			Uint64("count", count).Str("why", why.Error()).Msg(fateText[f])
	}
	r.guard(func() {
		r.system.DeadLetter.SendUserMessage(l.target, &actor.MessageEnvelope{Message: l.message, Sender: l.sender})
	})
}

// failFuture ends the wait of a future whose answer, l, has become a dead letter.
func (r *Remote) failFuture(l letter) {
	if _, again := l.message.(*actor.DeadLetterResponse); isFuture(l.target.Id) && !again {
		r.guard(func() { r.root.Send(l.target, &actor.DeadLetterResponse{Target: l.target}) })
	}
}

// guard runs f, which hands something to a user's process or subscriber, so that
// no peer can bring the node down through a panic there.
func (r *Remote) guard(f func()) {
	defer r.logPanic()
	f()
}

// logPanic must be deferred directly.
func (r *Remote) logPanic() {
	if value := recover(); value != nil {
		r.log.Error().Str("panic", fmt.Sprint(value)).Msg("a process or subscriber panicked at a delivery")
	}
}
