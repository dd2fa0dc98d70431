package spindle

import (
	"context"
	"os"
	"os/signal"
	"sync"
)

// Suspend drains both directions and releases the transport, as a checkpoint or
// a change of network needs. Only the handshake's socket stays open. Transfers
// that have begun are finished first. It returns nil if the connection is
// suspended already; if ctx ends first, the suspension is taken back.
//
// Until a Resume by either side, posted receives stay posted, queued messages
// can be received, sends and Flush wait, and PeerTimeout does not run. The peer's
// death is still seen. A Close by either side resumes, in order to lose nothing.
func (c *Conn) Suspend(ctx context.Context) error { return c.control().Suspend(ctx) }

// Resume negotiates a link again, perhaps of another plugin. It returns nil if
// the connection is not suspended. ctx ends only the wait: the connection resumes
// when the peer answers.
func (c *Conn) Resume(ctx context.Context) error { return c.control().Resume(ctx) }

// Suspended reports whether either side has suspended the connection.
func (c *Conn) Suspended() bool { return c.control().Suspended() }

// Suspend suspends all the node's present connections at once, and returns the
// first error of one that is still open. Listeners go on: see [Listener.Pause].
func (n *Node) Suspend(ctx context.Context) error { return n.control.Suspend(ctx) }

// Resume resumes all the node's connections at once, whichever side has
// suspended them.
func (n *Node) Resume(ctx context.Context) error { return n.control.Resume(ctx) }

// SuspendOn makes one signal call [Node.Suspend] and another [Node.Resume], until
// stop is called or the node closes. If both are the same, it toggles. A signal
// ends the wait for the one before it. Failures are logged.
func (n *Node) SuspendOn(suspend, resume os.Signal) (stop func()) {
	if suspend == nil || resume == nil {
		panic("spindle: SuspendOn with a nil signal")
	}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, suspend, resume)
	ctx, cancel := context.WithCancel(n.control.Life())
	var listening sync.WaitGroup
	listening.Go(func() {
		defer signal.Stop(signals)
		interrupt := func() {}
		for suspended := false; ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case got := <-signals:
				interrupt()
				suspended = got == suspend && (got != resume || !suspended)
				interrupt = n.obeySignal(ctx, got, suspended)
			}
		}
		interrupt()
	})
	return func() {
		cancel()
		listening.Wait()
	}
}

// obeySignal acts in the background, since a stopped peer could keep it waiting.
func (n *Node) obeySignal(ctx context.Context, got os.Signal, suspend bool) (interrupt func()) {
	act := n.Resume
	if suspend {
		act = n.Suspend
	}
	ctx, cancel := context.WithCancel(ctx)
	var acting sync.WaitGroup
	acting.Go(func() {
		if err := act(ctx); err != nil && ctx.Err() == nil {
			n.log.Warn().Err(err).Stringer("signal", got).Msg("cannot act on a signal")
		}
	})
	return func() {
		cancel()
		acting.Wait()
	}
}
