package engine

import (
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// attachment is a peer's hold on one of our windows.
type attachment struct {
	conn   *Conn
	window *Window
	handle uint16

	direct      bool           // the peer has been given a way around us, on this link
	region      plugins.Region // that way, if it is the link's hardware
	registering bool           // its answer has to wait
	verdict     wire.Verdict   // of that answer,
	body        []byte         // and its payload
}

// acceptAttach takes the place of whatever the handle stood for.
func (c *Conn) acceptAttach(handle uint16, key []byte) answer {
	c.attachments[handle].end()
	var w *Window
	if len(key) == wire.KeyBytes {
		w = c.e.windows[windowKey(key)]
	}
	if w == nil || w.closed {
		return outcome(wire.BadKey)
	}
	a := &attachment{conn: c, window: w, handle: handle}
	if c.attachments == nil {
		c.attachments = map[uint16]*attachment{}
	}
	c.attachments[handle], w.attachments[a] = a, struct{}{}

	switch described := a.describe(); {
	case c.passer != nil && w.block != nil && (!w.onDevice() || c.mayShare()):
		c.tx.Lock()
		file, err := c.passer.SendFile(w.block.File)
		c.tx.Unlock()
		if err == nil {
			w.seat++
			described.Route, described.File, described.Detail, a.direct = wire.ByMapping, file, w.seat, true
			if w.onDevice() {
				described.Route, described.Token = wire.ByHandle, w.exports
			}
		} else {
			c.warnOfView(err)
		}
		a.body = described.Append(nil)
	case c.card != nil && (len(w.mem) != 0 || w.onDevice() && c.card.device != nil):
		a.registering = true
		k := c.card
		w.inUse.Go(func() { a.register(k) })
	default:
		a.body = described.Append(nil)
	}
	return answer{op: outcomeOp, attachment: a}
}

func (a *attachment) describe() wire.Attached {
	w := a.window
	return wire.Attached{Size: w.bounds.size, Rights: uint8(w.bounds.rights), OnDevice: w.onDevice() && a.conn.gpu.known}
}

func (k *card) registerWindow(w *Window) (plugins.Region, error) {
	if w.onDevice() {
		return k.device.RegisterDevice(memoryOf(w.dev, 0, w.dev.Len()), w.bounds.rights)
	}
	return k.Register(w.mem, w.bounds.rights)
}

// register runs apart from the engine, since pinning a large window takes long.
func (a *attachment) register(k *card) {
	c, w := a.conn, a.window
	region, err := k.registerWindow(w)
	c.e.lock()
	defer c.e.unlock()
	described := a.describe()
	switch {
	case c.card == nil || w.closed || c.attachments[a.handle] != a:
		if a.verdict = wire.WindowClosed; err == nil {
			_ = region.Close() // its token has gone nowhere
		}
	case err != nil:
		c.e.opts.Logger.Warn().Err(err).Str("peer", c.peer).Int64("bytes", w.bounds.size).Msg("the hardware cannot reach a window, so it is slower")
		a.body = described.Append(nil)
	default:
		a.direct, a.region = true, region
		described.Route, described.Detail, described.Token = wire.ByHardware, uint8(region.Rights()), region.Token()
		a.body = described.Append(nil)
	}
	a.registering = false
	c.transmit()
}

// closeRoute takes back the way around us.
func (a *attachment) closeRoute() {
	if a.region != nil {
		if err := a.region.Close(); err != nil {
			a.conn.e.opts.Logger.Error().Err(err).Str("peer", a.conn.peer).Msg("cannot take a window from the hardware")
		}
	}
	a.direct, a.region = false, nil
}

// end does nothing to a nil attachment. Later operations on the handle are told
// that the window is closed.
func (a *attachment) end() {
	if a == nil {
		return
	}
	w := a.window
	a.closeRoute()
	delete(a.conn.attachments, a.handle)
	delete(w.attachments, a)
	if r := w.vacated; r != nil && len(w.attachments) == 0 {
		w.vacated = nil
		r.complete(nil)
	}
}
