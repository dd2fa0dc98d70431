package actors

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/spindle-go/spindle/internal/address"
	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/handshake"
)

const (
	// A listener logs at most warningBurst warnings in each warningPeriod.
	warningBurst  = 3
	warningPeriod = 10 * time.Second
)

var errUnguarded = errs.Reworded(
	"other hosts could connect unchecked: set a key (SPINDLE_KEY), Config.TLS or Config.Insecure, "+
		"or listen on loopback or a Unix socket",
	errs.ErrUnauthorized,
)

// Listener is the handle on a listener's actor.
type Listener struct {
	mailbox  mailbox
	node     *Node
	addr     string
	bound    string
	gate     gate
	log      *zerolog.Logger
	warnings zerolog.Logger
	pending  pending
	backlog  backlog

	// The actor writes closeErr, then closes closed.
	closeErr error
	closed   chan struct{}
}

// Listen accepts connections at addr from now on.
func (n *Node) Listen(addr string) (*Listener, error) { return n.listen(addr, nil) }

// Listening reports whether the node has an open listener.
func (n *Node) Listening() bool {
	for range n.listening.Range {
		return true
	}
	return false
}

// Prepare calls f before the node's first actor is spawned. Unless addr is empty
// it listens there, and tells f the listener's address.
func (n *Node) Prepare(addr string, f func(addr string) error) (*Listener, error) {
	if addr != "" {
		return n.listen(addr, f)
	}
	if err := n.beforeStart(func() error { return f("") }); err != nil {
		return nil, fmt.Errorf("spindle: prepare: %w", err)
	}
	return nil, nil
}

func (n *Node) listen(addr string, prepare func(addr string) error) (*Listener, error) {
	target, err := address.Parse(addr)
	if err != nil {
		return nil, fmt.Errorf("spindle: listen: %w", err)
	}
	fail := func(err error) (*Listener, error) { return nil, fmt.Errorf("spindle: listen %s: %w", addr, err) }
	if n.life.Err() != nil {
		return fail(errNodeClosed)
	}
	sock, err := n.bind(target)
	if _, ours := n.listening.Load(addr); ours && errors.Is(err, syscall.EADDRINUSE) {
		err = fmt.Errorf(`%w: this node listens there already; a service shares that listener if its address is ""`, err)
	}
	if err != nil {
		return fail(err)
	}
	given := n.opts.Settings
	reported, warning, err := target.Reported(sock.Addr(), address.Reach{
		Advertise: given.Advertise, Networks: given.Networks, Pscom: given.NetworksInherited,
	})
	if err == nil && prepare != nil {
		err = n.beforeStart(func() error { return prepare(reported) })
	}
	if err != nil {
		sock.Close()
		return fail(err)
	}
	if warning != "" {
		n.log.Warn().Str("listener", reported).Msg(warning)
	}
	l := &Listener{node: n, addr: reported, bound: address.Format(sock.Addr()), closed: make(chan struct{})}
	l.pending.left = make(chan struct{}, 1)
	l.log = n.log
	l.warnings = n.log.With().Str("listener", l.addr).Logger().
		Sample(&zerolog.BurstSampler{Burst: warningBurst, Period: warningPeriod})
	a := &listenerActor{node: n, listener: l, sock: sock, names: []string{addr, l.addr, l.bound}}
	a.life, a.endLife = context.WithCancelCause(n.life)
	for _, name := range a.names {
		n.listening.Store(name, l)
	}
	if !n.spawn(l, a) {
		sock.Close()
		return fail(errNodeClosed)
	}
	return l, nil
}

func (n *Node) bind(target address.Address) (net.Listener, error) {
	if err := n.opts.Security.CheckListen(); err != nil {
		return nil, err
	}
	if plugin, place := target.Scheme(); plugin != "" {
		network, err := n.network(plugin)
		if err != nil {
			return nil, err
		}
		var sock net.Listener
		err = guard(n.log, "plugin "+plugin, func() error {
			sock, err = network.Listen(place)
			return err
		})
		return sock, err
	}
	access := address.Access{Mode: n.opts.Settings.SocketMode, Group: n.opts.Settings.SocketGroup}
	sock, err := target.Listen(n.opts.Insecure || n.opts.Security != nil, access)
	if errors.Is(err, address.ErrNotLocal) {
		err = errUnguarded
	}
	return sock, err
}

func (l *Listener) box() *mailbox { return &l.mailbox }
func (l *Listener) name() string  { return "listener" }

// Addr is what a peer dials.
func (l *Listener) Addr() string { return l.addr }

// LocalAddr is what the socket is bound to.
func (l *Listener) LocalAddr() string { return l.bound }

// Took reports whether c came to this listener.
func (l *Listener) Took(c *Conn) bool { return c.listener == l }

// Pause begins no handshake until Resume.
func (l *Listener) Pause() error {
	if isClosed(l.closed) {
		return fmt.Errorf("spindle: pause %s: %w", l.addr, errListenerClosed)
	}
	l.gate.shut()
	return nil
}

// Resume undoes Pause.
func (l *Listener) Resume() error {
	if isClosed(l.closed) {
		return fmt.Errorf("spindle: resume %s: %w", l.addr, errListenerClosed)
	}
	l.gate.open()
	return nil
}

// Accept returns the oldest connection not yet accepted that is open or has
// unread messages.
func (l *Listener) Accept(ctx context.Context) (*Conn, error) {
	l.node.opts.Engine.FinishEnding()
	c, err := l.backlog.take(ctx)
	if errors.Is(err, errListenerClosed) {
		err = fmt.Errorf("spindle: accept %s: %w", l.addr, err)
	}
	return c, err
}

// Close gives up the address and ends unfinished handshakes.
func (l *Listener) Close() error {
	l.mailbox.stop()
	<-l.closed
	return l.closeErr
}

func (l *Listener) logFailure(from net.Addr, err error) {
	switch {
	case errors.Is(err, handshake.ErrProbe), errors.Is(err, errs.ErrClosed):
	case handshake.HungUp(err): // as a node does that closes while it dials
		l.log.Debug().Err(err).Str("from", address.Format(from)).Msg("handshake failed")
	default:
		l.warnings.Warn().Err(err).Str("from", address.Format(from)).Msg("handshake failed")
	}
}
