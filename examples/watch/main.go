// Watch follows connections from an actor. The actor subscribes to the node's
// events and Watches each new connection, while one peer leaves in order and
// another aborts.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/spindle-go/spindle"
)

// watcher reports the life of a node's connections.
type watcher struct {
	node        *spindle.Node
	unsubscribe func()
	peers       map[string]string // names by the id of the connection's PID
	report      chan<- string
}

func (w *watcher) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *actor.Started:
		// The subscriber runs outside this actor, so it only forwards.
		root, self := ctx.ActorSystem().Root, ctx.Self()
		w.unsubscribe = w.node.Subscribe(func(e spindle.Event) { root.Send(self, e) })
		w.report <- "subscribed"
	case spindle.Connected:
		w.peers[m.Conn.PID().Id] = m.Conn.PeerName()
		ctx.Watch(m.Conn.PID())
		w.report <- "event: " + m.Conn.PeerName() + " connected"
	case spindle.Closed:
		w.report <- "event: " + m.Conn.PeerName() + " closed"
	case spindle.Lost:
		w.report <- fmt.Sprintf("event: %s lost (%v)", m.Conn.PeerName(), m.Err)
	case *actor.Terminated:
		w.report <- "watch: the connection to " + w.peers[m.Who.Id] + " has ended"
		delete(w.peers, m.Who.Id)
	case *actor.Stopping:
		w.unsubscribe()
	}
}

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	node := must(spindle.Open(spindle.Config{LogLevel: "error"})) // the watcher reports losses
	listener := must(node.Listen("127.0.0.1:0"))

	report := make(chan string)
	show := func(lines int) {
		for range lines {
			select {
			case line := <-report:
				fmt.Println(line)
			case <-ctx.Done():
				check(ctx.Err())
			}
		}
	}
	root := node.System().Root
	pid := root.Spawn(actor.PropsFromProducer(func() actor.Actor {
		return &watcher{node: node, peers: map[string]string{}, report: report}
	}))
	show(1)

	for _, name := range []string{"polite", "abrupt"} {
		peer := must(spindle.Open(spindle.Config{Name: name, LogLevel: "error"}))
		conn := must(peer.Dial(ctx, listener.Addr()))
		show(1)
		if name == "abrupt" {
			conn.Abort()
		}
		check(peer.Close())
		show(2) // the event, and the end of the watch
	}
	check(root.StopFuture(pid).Wait())
	check(node.Close())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
