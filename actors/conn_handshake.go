package actors

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/spindle-go/spindle/internal/address"
	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/handshake"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// origin is how a connection came about: dialled or accepted. The handshake's
// goroutine calls shake, and the actor then calls one of the other two, once.
type origin interface {
	shake(ctx context.Context, a *connActor) outcome
	established(a *connActor)
	failed(a *connActor, err error)
}

// outcome is a socket and a link that has not been started, or else an error.
type outcome struct {
	handshake.Result
	sock   net.Conn
	dialer bool
	err    error
}

// settled takes the socket that the handshake has left, or closes all on failure.
func (o outcome) settled(n *Node) outcome {
	if o.err != nil {
		o.close(n)
		return outcome{err: o.err}
	}
	if o.Socket != nil {
		o.sock = o.Socket
	}
	return o
}

func (o outcome) close(n *Node) {
	if o.Link != nil {
		_ = guard(n.log, "a link's Close", o.Link.Close) // it has carried nothing
	}
	if o.sock != nil {
		o.sock.Close()
	}
}

// shakeHands runs in a goroutine of its own.
func (a *connActor) shakeHands() {
	n := a.node
	limit := n.opts.Settings.HandshakeTimeout
	ctx, cancel := context.WithTimeoutCause(a.handshake, limit, errs.Reworded(
		fmt.Sprintf("the handshake took over %v (SPINDLE_HANDSHAKE_TIMEOUT)", limit), context.DeadlineExceeded,
	))
	defer cancel()
	if err := guard(n.log, "the handshake", func() error { a.outcome = a.origin.shake(ctx, a); return nil }); err != nil {
		a.outcome.err = err
	}
	a.conn.mailbox.tell(handshakeDone{})
}

// local is the node's side of any handshake.
func (n *Node) local(ctx context.Context) (handshake.Local, error) {
	offers, err := n.offers(ctx)
	s := n.opts.Settings
	return handshake.Local{
		Name: s.Name, ID: n.id, PeerTimeout: s.PeerTimeout, Plugins: offers, Features: []string{wire.Feature, wire.RetireFeature, wire.DeviceFeature},
		Security: n.opts.Security, Terms: handshake.Terms{Reconnect: s.Reconnect},
	}, err
}

// shake runs a handshake on sock, which is closed unless it succeeds.
func (n *Node) shake(ctx context.Context, sock net.Conn, dialer bool, adjust func(*handshake.Local)) outcome {
	o := outcome{sock: sock, dialer: dialer}
	o.err = guard(n.log, "the handshake", func() error {
		local, err := n.local(ctx)
		if err == nil {
			adjust(&local)
			o.Result, err = handshake.Run(ctx, sock, dialer, local)
		}
		return err
	})
	return o.settled(n)
}

func (a *connActor) takeSlot() error {
	err := a.node.takeSlot()
	a.counted = err == nil
	return err
}

// route is where a connection dials, and the name or id that it insists on, if any.
type route struct {
	target address.Address
	want   peerKey
}

// dialAndShake dials the connection's route, under a ctx with a deadline. If connected is set, it is asked
// whether to go on once there is a socket.
func (a *connActor) dialAndShake(ctx context.Context, terms handshake.Terms, connected func() error) outcome {
	n, target := a.node, a.route.target
	sock, err := n.dialSocket(ctx, target)
	// The socket may notice the deadline a moment before ctx does.
	if deadline, _ := ctx.Deadline(); err != nil && (ctx.Err() != nil || !time.Now().Before(deadline)) {
		<-ctx.Done()
		err = context.Cause(ctx)
	}
	if err == nil && connected != nil {
		err = connected()
	}
	if err != nil {
		return outcome{sock: sock, err: err}.settled(n)
	}
	return n.shake(ctx, sock, true, func(local *handshake.Local) {
		terms.Reconnect, terms.Serial = local.Reconnect, a.serial
		if terms.Reconnect > 0 {
			terms.Session = a.session
		}
		terms.WantID = a.route.want.id
		local.Terms, local.Want = terms, a.route.want.name
		local.ServerName, local.SameUser = target.Host(), target.Abstract()
	})
}

func (n *Node) dialSocket(ctx context.Context, target address.Address) (net.Conn, error) {
	name, place := target.Scheme()
	if name == "" {
		return target.Dial(ctx)
	}
	network, err := n.network(name)
	if err != nil {
		return nil, err
	}
	return network.Dial(ctx, place)
}

// network returns the plugin of that name, if it has its own places to meet.
func (n *Node) network(name string) (plugins.Network, error) {
	if i := slices.IndexFunc(n.plugins, func(p *plugin) bool { return p.settings.Name == name }); i >= 0 {
		if network, ok := n.plugins[i].settings.Plugin.(plugins.Network); ok {
			return network, nil
		}
	}
	return nil, errs.Reworded(fmt.Sprintf("no plugin has addresses that start with %s://: want host:port, unix:/path or unix:@name", name), errs.ErrBadAddress)
}

// dialing is the origin of a connection that Dial waits for.
type dialing struct{ done chan error }

func (d *dialing) shake(ctx context.Context, a *connActor) outcome {
	if err := a.takeSlot(); err != nil {
		return outcome{err: err}
	}
	return a.dialAndShake(ctx, handshake.Terms{}, nil)
}

func (d *dialing) established(*connActor)         { d.done <- nil }
func (d *dialing) failed(_ *connActor, err error) { d.done <- err }

// accepting is the origin of a connection that came to a listener.
type accepting struct {
	listener *Listener
	sock     net.Conn
	rejoins  bool
}

func (c *accepting) shake(ctx context.Context, a *connActor) outcome {
	n := a.node
	return n.shake(ctx, c.sock, false, func(local *handshake.Local) {
		local.SameUser = address.Abstract(c.sock.LocalAddr())
		local.Progress = c.listener.pending.progress(a)
		local.Admit = func(res handshake.Result) error {
			conn, rejoins, err := n.registry.admit(n, res, a.conn, a.takeSlot)
			if conn == a.conn {
				// Before the dialler hears of it, so Accept keeps the order of its dials.
				conn.listener, conn.place = c.listener, c.listener.backlog.reserve(conn)
			} else {
				a.joins, c.rejoins = conn, rejoins
			}
			return err
		}
	})
}

func (c *accepting) established(a *connActor) {
	c.listener.pending.remove(a)
	a.conn.place.ready()
}

func (c *accepting) failed(a *connActor, err error) {
	c.listener.pending.remove(a)
	a.conn.place.leave()
	if err == nil {
		return
	}
	if a.joins != nil && !c.rejoins {
		a.node.registry.unmake(a.joins)
	}
	// Two declared connections that dial at once have done nothing wrong.
	if refusal, _ := errors.AsType[handshake.Refusal](err); refusal.Code != codeDuplicate {
		c.listener.logFailure(c.sock.RemoteAddr(), err)
	}
}
