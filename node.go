package spindle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/spindle-go/spindle/actors"
	"github.com/spindle-go/spindle/internal/engine"
	"github.com/spindle-go/spindle/internal/inspect"
	"github.com/spindle-go/spindle/internal/secure"
	"github.com/spindle-go/spindle/internal/settings"

	// These three need no cgo, daemon or privilege, so every program has them.
	_ "github.com/spindle-go/spindle/plugins/self"
	_ "github.com/spindle-go/spindle/plugins/tcp"
	_ "github.com/spindle-go/spindle/shm"
)

// Node is one endpoint: it listens, dials, and receives from all of its
// connections. A program usually has one. Its methods are safe from many
// goroutines.
type Node struct {
	settings *settings.Values
	log      zerolog.Logger
	control  *actors.Node
	engine   *engine.Engine
	space    *engine.Space
	inspect  *inspect.Node
}

var enginePoll = map[settings.Poll]engine.PollMode{
	settings.PollAdaptive: engine.PollAdaptive,
	settings.PollSpin:     engine.PollSpin,
	settings.PollSleep:    engine.PollSleep,
}

// Open makes a node, which the caller closes.
func Open(config Config) (*Node, error) {
	values, err := config.resolve()
	if err != nil {
		return nil, err
	}
	security, err := secure.New(values.Key, config.TLS)
	if err != nil {
		return nil, fmt.Errorf("spindle: open: %w", err)
	}
	log := newLogger(config.Logger, values)
	for _, warning := range values.Warnings {
		log.Warn().Msg(warning)
	}
	data, err := engine.New(engine.Options{
		Poll:       enginePoll[values.Poll],
		CPUs:       values.CPUs,
		ConnBudget: values.ConnBudget,
		NodeBudget: values.NodeBudget,
		MaxAlloc:   values.MaxAlloc,
		ReplyQueue: values.ReplyQueue,
		LoanBudget: values.LoanBudget,
		Logger:     log,
	})
	if err != nil {
		return nil, fmt.Errorf("spindle: open: %w", err)
	}
	n := &Node{settings: values, log: log, engine: data, space: data.Space("")}
	n.control = actors.NewNode(actors.Options{
		Settings: values,
		Engine:   data,
		Logger:   log,
		Insecure: config.Insecure,
		Security: security,
		System:   config.System,
		Publish:  n.publish,
	})
	n.inspect, err = inspect.Open(inspect.Options{
		Engine: data, Settings: values, Logger: log, ID: n.ID(),
		Transport: func(c *engine.Conn) (string, bool) { return (*Conn)(c.Lane()).Plugin(), (*Conn)(c.Lane()).Suspended() },
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("spindle: open: %w", err), n.control.Shutdown(context.Background()))
	}
	return n, nil
}

func newLogger(given *zerolog.Logger, values *settings.Values) zerolog.Logger {
	if given != nil {
		return given.With().Str("node", values.Name).Logger()
	}
	out := zerolog.ConsoleWriter{Out: os.Stderr, NoColor: true, TimeFormat: time.DateTime}
	return zerolog.New(out).Level(values.LogLevel).With().Timestamp().Str("node", values.Name).Logger()
}

// Name is what the node calls itself in logs and to its peers.
func (n *Node) Name() string { return n.settings.Name }

// System is the actor system that runs the node's actors: Config.System, or
// else the node's own.
func (n *Node) System() *actor.ActorSystem { return n.control.System() }

// Logger returns the node's logger, for packages that are built on it.
func (n *Node) Logger() zerolog.Logger { return n.log }

// Context returns a context that ends when the node begins to close. Its cause is
// then ErrClosed.
func (n *Node) Context() context.Context { return n.control.Life() }

// Settings lists every setting, with the value in force and where it came from.
func (n *Node) Settings() []Setting { return listSettings(n.settings) }

// Listening reports whether the node has a listener that is not closed.
func (n *Node) Listening() bool { return n.control.Listening() }

// Dial connects to the node that listens at addr: host:port, unix:/path or
// unix:@name. The address only says where to meet; the connection gets the best
// plugin that both sides can use. Dial gives up when ctx ends, and after
// Config.HandshakeTimeout. Once it has returned, ctx has no hold on the
// connection.
func (n *Node) Dial(ctx context.Context, addr string) (*Conn, error) {
	return wrapConn(n.control.Dial(ctx, addr))
}

// DialPeer is Dial, but fails with ErrUnauthorized unless the peer has the given
// name; neither side then sees a connection. A name is only the peer's own
// claim: this guards against a wrong address, not against an impostor.
func (n *Node) DialPeer(ctx context.Context, addr, name string) (*Conn, error) {
	return wrapConn(n.control.DialPeer(ctx, addr, name))
}

// Declare returns the node's one on-demand connection to the node of that name,
// and the same again for as long as it lives. It costs no descriptor until the
// first send or Flush, which dials addr and keeps trying for
// Config.HandshakeTimeout; if that fails, calls return ErrPeerLost. With an empty
// addr it waits for the peer to dial, or for a later Declare with one; a second
// address is an error. Receives may be posted before.
//
// Two nodes that declare each other get exactly one connection, also if both
// send at once. One that the peer makes before it is declared here comes out of
// Accept as well. A name is the peer's own claim, so use a key or certificates to
// keep strangers out.
func (n *Node) Declare(name, addr string) (*Conn, error) {
	return wrapConn(n.control.Declare(name, addr))
}

// Close closes the listeners, then all connections at once, as Conn.Close does,
// and leaves no goroutine, descriptor or mapping. Pending and later calls fail
// with ErrClosed. Every event has been published when it returns.
//
// It returns the joined errors of the connections that were still live and
// could not be closed in order, and does so again on later calls. It waits at
// most Config.CloseTimeout for a handler or subscriber to return, and then
// reports that; so those should close the node from another goroutine.
func (n *Node) Close() error { return n.Shutdown(context.Background()) }

// Shutdown is Close, but when ctx ends it aborts the connections that are left
// and returns ctx's error. Releasing them may take it up to half a second more.
func (n *Node) Shutdown(ctx context.Context) error {
	err := n.control.Shutdown(ctx)
	if failure := n.inspect.Close(ctx); failure != nil {
		return errors.Join(err, failure)
	}
	return err
}
