package actors

import (
	"errors"

	"github.com/spindle-go/spindle/internal/handshake"
)

// cutOff takes the link from the engine when the actor is stopped early. A panic
// is a loss, which keeps what has arrived; anything else is an abort.
func (a *connActor) cutOff() {
	c := a.conn
	if c.engine == nil {
		a.newEngine() // a declared connection that is stopped before it has started
	}
	if failure := c.failure.Load(); failure != nil {
		// Lose reads the link, which may be what panicked.
		if guard(a.node.log, "plugin "+c.Info().Plugin, func() error { c.engine.Lose(*failure); return nil }) != nil {
			c.engine.Abort(*failure)
		}
	} else if !isClosed(c.ended) {
		c.Abort()
	}
	<-c.ended
}

// abandon ends an actor whose handshake has made no connection of its own. err is
// nil if it was for an existing one.
func (a *connActor) abandon(err error) {
	a.release()
	a.origin.failed(a, err)
}

// end follows the engine's Ended.
func (a *connActor) end() {
	c := a.conn
	event := Event{Kind: Closed, Conn: c}
	if c.cause != nil && !errors.Is(c.cause, errAborted) {
		event.Kind, event.Err = Lost, c.cause
		a.node.log.Info().Err(c.cause).Str("peer", c.Info().PeerName).Str("addr", c.Info().RemoteAddr).Msg("connection lost")
	}
	if c.cause != nil && a.relink != nil {
		if a.link != nil {
			_ = guard(a.node.log, "a link", a.relink.Close) // guard logs it
		}
		if a.sock != nil && !a.linkOwns {
			a.writeByte(abortByte)
		}
	}
	a.release()
	if a.announced {
		a.node.events.publish(event)
	}
}

// release gives up all that the actor holds, and stops it.
func (a *connActor) release() {
	c := a.conn
	a.Become(a.ended)
	a.interrupt(nil)
	if a.timer != nil {
		a.timer.Stop()
	}
	if a.grace != nil {
		a.grace.Stop()
	}
	a.node.registry.remove(c)
	if o := c.door.take(true); o != nil {
		o.close(a.node)
	}
	plugin := c.Info().Plugin
	a.closeTransport()
	a.setPlugin(plugin, c.Info().PassedOver)
	// The handle keeps the actor reachable through its mailbox.
	a.relink, a.outcome = nil, outcome{}
	if a.counted && c.engine == nil {
		a.node.conns.Add(-1)
	}
	c.suspended.Store(false)
	close(c.released)
	c.mailbox.stop()
}

// closeTransport closes the link and the socket, which the engine does not use.
func (a *connActor) closeTransport() {
	a.stopJob()
	owned := a.closeLink() && a.linkOwns
	if a.sock != nil && !owned {
		a.sock.Close()
	}
	if a.reader != nil {
		<-a.reader.done
	}
	a.sock, a.reader, a.linkOwns = nil, nil, false
	a.setPlugin("", nil)
}

// closeLink reports whether there was a link, and it has closed properly.
func (a *connActor) closeLink() bool {
	link := a.link
	if link == nil {
		return false
	}
	a.link = nil
	err := guard(a.node.log, "a link's Close", link.Close)
	if err != nil {
		a.node.log.Debug().Err(err).Msg("cannot close a link")
	}
	return err == nil
}

func (a *connActor) setPlugin(name string, passedOver []handshake.PassedOver) {
	info := a.conn.Info()
	info.Plugin, info.PassedOver = name, passedOver
	a.conn.info.Store(&info)
}
