package actors

import (
	"fmt"
	"runtime/debug"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
)

// mailbox addresses an actor without the registry. What is sent to a stopped
// actor is dropped. Through its PID it would become a dead letter, which runs
// the event stream's subscribers on the sender and starts a goroutine.
type mailbox struct {
	pid     *actor.PID
	process actor.Process
}

// message is a message between the actors of this package.
type message interface{ message() }

// tell never blocks.
func (m *mailbox) tell(msg message) { m.process.SendUserMessage(m.pid, msg) }

// stop overtakes what is in the mailbox, and poison waits its turn.
func (m *mailbox) stop()   { m.process.Stop(m.pid) }
func (m *mailbox) poison() { m.process.SendUserMessage(m.pid, &actor.PoisonPill{}) }

// props describes actor a, and fills in m before a receives anything.
func (m *mailbox) props(a actor.Actor, log zerolog.Logger) *actor.Props {
	return actor.PropsFromProducer(func() actor.Actor { return a },
		actor.WithReceiverMiddleware(reportPanics(log)),
		actor.WithOnInit(func(ctx actor.Context) {
			m.pid = ctx.Self()
			m.process, _ = ctx.ActorSystem().ProcessRegistry.Get(m.pid)
		}))
}

// reportPanics logs an actor's panic with its stack, which Proto.Actor leaves
// out, and passes it on to the supervisor as an error.
func reportPanics(log zerolog.Logger) actor.ReceiverMiddleware {
	return func(next actor.ReceiverFunc) actor.ReceiverFunc {
		return func(ctx actor.ReceiverContext, envelope *actor.MessageEnvelope) {
			err := guard(&log, "actor "+ctx.Self().Id, func() error {
				next(ctx, envelope)
				return nil
			})
			switch envelope.Message.(type) {
			case *actor.Stopping, *actor.Stopped:
				// A panic from here would leave the actor alive for ever.
			default:
				if err != nil {
					panic(err)
				}
			}
		}
	}
}

// panicked is the error that stands for a panic.
type panicked struct{ who, value string }

func (p *panicked) Error() string { return fmt.Sprintf("%s panicked: %q", p.who, p.value) }

// guard returns f's error, or logs its panic and returns that.
func guard(log *zerolog.Logger, who string, f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &panicked{who: who, value: fmt.Sprint(value)}
			log.Error().Err(err).Bytes("stack", debug.Stack()).Msg("recovered from a panic")
		}
	}()
	return f()
}
