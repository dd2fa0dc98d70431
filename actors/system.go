package actors

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
)

// System returns the actor system, making the node's own on first use.
func (n *Node) System() *actor.ActorSystem { return n.system() }

func (n *Node) newSystem() *actor.ActorSystem {
	if n.opts.System != nil {
		return n.opts.System
	}
	log := n.log.With().Str("lib", "protoactor").Logger()
	system := actor.NewActorSystem(
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger {
			return slog.New(panicLog{zerolog.NewSlogHandler(log), &log})
		}),
		// A user's dead letter starts a goroutine that lives this long.
		actor.WithDeadLetterThrottleInterval(time.Millisecond),
	)
	system.EventStream.Subscribe(func(event any) {
		if e, ok := event.(*actor.SupervisorEvent); ok && e.Directive == actor.StopDirective && !isOurs(e.Reason) {
			log.Error().Str("actor", e.Child.GetId()).Msg("a supervisor has stopped an actor that failed")
		}
	})
	return system
}

// panicLog raises Proto.Actor's record of a user's panic from info, which nobody
// sees, to error. It is written inside the recovery, so the stack is the panic's.
type panicLog struct {
	slog.Handler
	log *zerolog.Logger
}

func (h panicLog) Enabled(ctx context.Context, level slog.Level) bool {
	return level == slog.LevelInfo || h.Handler.Enabled(ctx, level)
}

func (h panicLog) Handle(ctx context.Context, r slog.Record) error {
	if r.Message != "[ACTOR] Recovering" {
		if !h.Handler.Enabled(ctx, r.Level) {
			return nil
		}
		return h.Handler.Handle(ctx, r)
	}
	var who *actor.PID
	for a := range r.Attrs {
		if value := a.Value.Any(); a.Key == "self" {
			who, _ = value.(*actor.PID)
		} else if a.Key == "reason" && !isOurs(value) {
			h.log.Error().Str("actor", who.GetId()).Str("panic", fmt.Sprint(value)).Bytes("stack", debug.Stack()).Msg("an actor has panicked")
		}
	}
	return nil
}

// isOurs reports whether reportPanics has logged the reason already.
func isOurs(reason any) bool {
	_, ok := reason.(*panicked)
	return ok
}
