package actors

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/spindle-go/spindle/internal/address"
	"github.com/spindle-go/spindle/internal/handshake"
)

// origin is how a connection came about: dialled or accepted. The handshake's
// goroutine calls shake, and the actor then calls one of the other two, once.
type origin interface {
	// shake leaves in a.sock and a.counted what the actor has to release. Its
	// ctx has a deadline.
	shake(ctx context.Context, a *connActor, local handshake.Local) (handshake.Result, error)
	established(a *connActor)
	failed(a *connActor, err error)
}

// outcome is what the handshake's goroutine leaves for the actor.
type outcome struct {
	handshake.Result
	err error
}

// shakeHands runs in a goroutine of its own.
func (a *connActor) shakeHands() {
	n := a.node
	limit := n.opts.Settings.HandshakeTimeout
	ctx, cancel := context.WithTimeoutCause(a.handshake, limit, reworded{
		fmt.Sprintf("the handshake took over %v (SPINDLE_HANDSHAKE_TIMEOUT)", limit), context.DeadlineExceeded,
	})
	defer cancel()
	o := &a.outcome
	o.err = guard(n.log, "the handshake", func() error {
		offers, err := n.offers(ctx)
		if err != nil {
			return err
		}
		o.Result, err = a.origin.shake(ctx, a, handshake.Local{
			Name: n.opts.Settings.Name, ID: n.id, PeerTimeout: n.opts.Settings.PeerTimeout, Plugins: offers,
		})
		return err
	})
	a.conn.mailbox.tell(handshakeDone{})
}

func (a *connActor) takeSlot() error {
	err := a.node.takeSlot()
	a.counted = err == nil
	return err
}

// dialing is the origin of a connection that Dial waits for.
type dialing struct {
	target address.Address
	want   string
	done   chan error
}

func (d *dialing) shake(ctx context.Context, a *connActor, local handshake.Local) (handshake.Result, error) {
	if err := a.takeSlot(); err != nil {
		return handshake.Result{}, err
	}
	sock, err := d.target.Dial(ctx)
	if err != nil {
		// The socket may notice the deadline a moment before ctx does.
		if deadline, _ := ctx.Deadline(); ctx.Err() != nil || !time.Now().Before(deadline) {
			<-ctx.Done()
			err = context.Cause(ctx)
		}
		return handshake.Result{}, err
	}
	a.sock, local.Want = sock, d.want
	return handshake.Run(ctx, sock, true, local)
}

func (d *dialing) established(*connActor)         { d.done <- nil }
func (d *dialing) failed(_ *connActor, err error) { d.done <- err }

// accepting is the origin of a connection that came to a listener.
type accepting struct {
	listener *Listener
	sock     net.Conn
}

func (c *accepting) shake(ctx context.Context, a *connActor, local handshake.Local) (handshake.Result, error) {
	local.Admit = func(handshake.Result) error {
		err := a.takeSlot()
		if err == nil {
			// Before the dialler hears of it, so Accept keeps the order of its dials.
			a.conn.place = c.listener.backlog.reserve(a.conn)
		}
		return err
	}
	return handshake.Run(ctx, c.sock, false, local)
}

func (c *accepting) established(a *connActor) {
	c.listener.pending.remove(a)
	a.conn.place.ready()
}

func (c *accepting) failed(a *connActor, err error) {
	c.listener.pending.remove(a)
	a.conn.place.leave()
	c.listener.logFailure(c.sock.RemoteAddr(), err)
}
