package worker

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	stock "github.com/asynkron/protoactor-go/remote"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// The same actors and messages run over Spindle's remote and over the stock one.

func actorCalls(w *worker) (call, error) {
	root, pid, err := w.joinActors(func(c actor.Context, m *wrapperspb.BytesValue) { c.Respond(m) })
	return func(_ int, request, _ []byte) ([]byte, error) {
		result, err := root.RequestFuture(pid, wrapperspb.Bytes(request), time.Hour).Result()
		if reply, ok := result.(*wrapperspb.BytesValue); ok || err != nil {
			return reply.GetValue(), err
		}
		return nil, fmt.Errorf("the reply is a %T", result)
	}, err
}

func actorSends(w *worker, deliver func([]byte)) (send, error) {
	root, pid, err := w.joinActors(func(_ actor.Context, m *wrapperspb.BytesValue) { deliver(m.Value) })
	return func(data []byte) error {
		// A message must not change once it is sent.
		root.Send(pid, wrapperspb.Bytes(bytes.Clone(data)))
		return nil
	}, err
}

// joinActors spawns an actor in rank 1, and returns its PID.
func (w *worker) joinActors(receive func(actor.Context, *wrapperspb.BytesValue)) (*actor.RootContext, *actor.PID, error) {
	start := w.startStockRemote
	if w.onSpindle() {
		start = w.startRemote
	}
	system, err := start()
	if err != nil {
		return nil, nil, err
	}
	system.EventStream.Subscribe(func(event any) {
		if letter, ok := event.(*actor.DeadLetterEvent); ok {
			if _, ours := actor.UnwrapEnvelopeMessage(letter.Message).(*wrapperspb.BytesValue); ours {
				w.fail(fmt.Errorf("a message for %v became a dead letter", letter.PID))
			}
		}
	})
	addr, err := w.host(1, func() (string, error) {
		_, err := system.Root.SpawnNamed(actor.PropsFromFunc(func(c actor.Context) {
			if m, ok := c.Message().(*wrapperspb.BytesValue); ok {
				receive(c, m)
			}
		}), topic)
		return system.Address(), err
	})
	return system.Root, actor.NewPID(addr, topic), err
}

// startStockRemote leaves the remote to end with the process, since a graceful
// shutdown waits for a peer that may be gone.
func (w *worker) startStockRemote() (*actor.ActorSystem, error) {
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger {
		return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	}))
	config := stock.Configure("127.0.0.1", 0)
	config.DialOptions, config.ServerOptions = grpcDialOptions(), grpcServerOptions()
	stock.NewRemote(system, config).Start()
	return system, nil
}
