package actors

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

const (
	minAcceptPause = 5 * time.Millisecond
	maxAcceptPause = 500 * time.Millisecond
)

// listenerActor owns a listening socket. The connections that come to it are
// the node actor's children, so they outlive it.
type listenerActor struct {
	node     *Node
	listener *Listener
	sock     net.Listener
	names    []string // in Node.listening
	acceptor sync.WaitGroup

	// life is the context of its handshakes.
	life    context.Context
	endLife context.CancelCauseFunc
}

func (a *listenerActor) Receive(ctx actor.Context) {
	l := a.listener
	switch ctx.Message().(type) {
	case *actor.Started:
		a.acceptor.Go(a.acceptAll)
		a.acceptor.Go(a.warnIfUseless)
	case *actor.Stopping:
		defer close(l.closed)
		a.endLife(errListenerClosed)
		for _, name := range a.names {
			a.node.listening.CompareAndDelete(name, l)
		}
		if err := a.sock.Close(); err != nil {
			l.closeErr = fmt.Errorf("spindle: close listener %s: %w", l.addr, err)
		}
		l.backlog.close()
		a.acceptor.Wait()
	}
}

// warnIfUseless says at once what otherwise only the first dialler would learn.
func (a *listenerActor) warnIfUseless() {
	offers, err := a.node.offers(a.life)
	var reasons []string
	for _, o := range offers {
		if o.Unusable != "" {
			reasons = append(reasons, o.Name+": "+o.Unusable)
		} else if !o.Barred {
			return
		}
	}
	if err == nil {
		a.node.log.Warn().Str("listener", a.listener.addr).Strs("why", reasons).Msg("no allowed plugin can be used, so nobody can connect")
	}
}

// acceptAll outlasts every error, since running out of descriptors or memory
// passes.
func (a *listenerActor) acceptAll() {
	for pause := time.Duration(0); a.life.Err() == nil; {
		sock, err := a.sock.Accept()
		if err == nil {
			pause = 0
			a.welcome(sock)
			continue
		}
		if a.life.Err() != nil {
			return
		}
		pause = min(max(2*pause, minAcceptPause), maxAcceptPause)
		a.listener.warnings.Warn().Err(err).Stringer("pause", pause).Msg("cannot accept a connection")
		sleep(a.life, pause)
	}
}

func (a *listenerActor) welcome(sock net.Conn) {
	l := a.listener
	// A plugin's Accept cannot be interrupted, so while the listener is paused
	// one socket waits here, and the others in the backlog behind it.
	if !l.gate.pass(a.life) {
		sock.Close()
		return
	}
	c := newConnActor(a.life, a.node, &accepting{listener: l, sock: sock})
	c.sock = sock
	if !l.pending.add(a.life, c) || !a.node.spawn(c.conn, c) {
		sock.Close()
	}
}
