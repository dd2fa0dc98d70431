package actors

import (
	"errors"
	"fmt"

	"github.com/asynkron/protoactor-go/actor"
)

// child is a listener or a connection, as the node actor sees it.
type child interface {
	box() *mailbox
	// name starts its actor's name.
	name() string
}

// nodeActor supervises all the others. It closes in two steps: draining waits
// for listeners and connections, then finishing waits for plugins and events.
type nodeActor struct {
	actor.Behavior
	node     *Node
	children map[string]child // by PID
	// owed holds the connections that were live when the close began.
	owed map[*Conn]bool
}

func newNodeActor(n *Node) *nodeActor {
	a := &nodeActor{node: n, children: map[string]child{}, owed: map[*Conn]bool{}}
	a.Become(a.running)
	return a
}

func (a *nodeActor) running(ctx actor.Context) {
	n := a.node
	switch msg := ctx.Message().(type) {
	case *actor.Started:
		ctx.SpawnPrefix(n.events.mailbox.props(&n.events, *n.log), "events")
		for _, p := range n.plugins {
			if p.settings.Allowed {
				ctx.SpawnPrefix(p.mailbox.props(p, *n.log), "plugin-"+p.settings.Name)
			}
		}
	case adopt:
		a.children[ctx.SpawnPrefix(msg.props, msg.child.name()).Id] = msg.child
		msg.reply <- true
	case *actor.Terminated:
		delete(a.children, msg.Who.Id)
	case closeOrderly:
		for _, c := range a.children {
			if conn, ok := c.(*Conn); ok {
				a.owed[conn] = !isClosed(conn.ended)
				conn.mailbox.tell(closeOrderly{})
			} else {
				c.box().stop()
			}
		}
		a.drain(ctx)
	case *actor.Stopping:
		// Stopped from outside or by a panic. The children are stopped next.
		n.beginClose()
		a.drain(ctx)
	}
}

func (a *nodeActor) draining(ctx actor.Context) {
	switch msg := ctx.Message().(type) {
	case adopt:
		msg.reply <- false
	case abortAll:
		for _, c := range a.children {
			if conn, ok := c.(*Conn); ok {
				conn.mailbox.stop()
			}
		}
	case *actor.Terminated:
		if conn, ok := a.children[msg.Who.Id].(*Conn); ok && a.owed[conn] {
			a.noteResult(conn)
		}
		delete(a.children, msg.Who.Id)
		a.drain(ctx)
	}
}

func (a *nodeActor) noteResult(c *Conn) {
	if !isClosed(c.ended) || c.Info().LocalAddr == "" {
		return // it was never made, so it has accepted nothing
	}
	if errors.Is(c.cause, errAborted) {
		a.node.cutShort = a.node.cutShort || a.node.patience.Err() != nil
	} else if err := c.engine.Result(); err != nil {
		a.node.connErrs = append(a.node.connErrs, fmt.Errorf("spindle: close the connection to %s: %w", c.Info().RemoteAddr, err))
	}
}

func (a *nodeActor) drain(ctx actor.Context) {
	if len(a.children) > 0 {
		a.Become(a.draining)
		return
	}
	a.Become(a.finishing)
	close(a.node.linksClosed)
	for _, p := range a.node.plugins {
		if p.settings.Allowed {
			p.mailbox.stop()
		}
	}
	a.node.events.mailbox.poison()
	a.stopIfChildless(ctx)
}

func (a *nodeActor) finishing(ctx actor.Context) {
	switch ctx.Message().(type) {
	case *actor.Terminated:
		a.stopIfChildless(ctx)
	case *actor.Stopped:
		close(a.node.stopped)
	}
}

// stopIfChildless waits because Proto.Actor would stop the children through
// their PIDs, and one that is just stopping would give a dead letter.
func (a *nodeActor) stopIfChildless(ctx actor.Context) {
	if len(ctx.Children()) == 0 {
		a.node.mailbox.stop()
	}
}

// HandleFailure applies actor.StopDirective to a child that panicked, having
// told a connection why it ends.
func (a *nodeActor) HandleFailure(
	system *actor.ActorSystem, s actor.Supervisor, who *actor.PID, stats *actor.RestartStatistics, reason, msg any,
) {
	if conn, ok := a.children[who.Id].(*Conn); ok {
		failure := fmt.Errorf("%v", reason)
		conn.failure.Store(&failure)
	}
	stopOnFailure{}.HandleFailure(system, s, who, stats, reason, msg)
}

// stopOnFailure is actor.StopDirective without the SupervisorEvent, whose
// subscribers would run on the supervisor and could stall it.
type stopOnFailure struct{}

func (stopOnFailure) HandleFailure(
	_ *actor.ActorSystem, s actor.Supervisor, who *actor.PID, _ *actor.RestartStatistics, _, _ any,
) {
	s.StopChildren(who)
}
