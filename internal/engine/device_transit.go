package engine

import (
	"errors"
	"fmt"

	"github.com/spindle-go/spindle/internal/device"
	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/plugins"
)

const (
	// A connection copies this many chunks ahead of its link. Beyond that, and up to
	// maxStaged, a transfer gets one at a time, so that a huge one holds up no other.
	aheadChunks = 8
	maxStaged   = 16
	// A link is not read while more than this waits to be copied to GPUs. Each copy
	// counts for landingCharge more than its length.
	maxLandingBytes = 4 << 20
	landingCharge   = 4 << 10
)

// deviceTraffic is what a connection has to do with GPUs.
type deviceTraffic struct {
	known    bool // the peer has offered wire.DeviceFeature
	sameUser bool // by the handshake's socket

	// Transfers that have been pulled, and are not among the streams for now.
	waiting list[Request] // for a job, or for Copied
	cramped list[Request] // for staged to fall
	staged  int           // chunks that have not gone to the link
	landing int           // bytes
}

// sending reports whether a transfer will return to the streams.
func (g *deviceTraffic) sending() bool { return g.waiting.len+g.cramped.len != 0 }

// AllowDevices says, before the first Start, that the peer has offered
// wire.DeviceFeature, and whether it is known to be a process of our user.
func (c *Conn) AllowDevices(sameUser bool) {
	c.e.lock()
	defer c.e.mu.Unlock()
	c.gpu.known, c.gpu.sameUser = true, sameUser
}

// transit is a request's buffer in GPU memory, with the copies that concern it. The
// request does not complete while there is a job, whatever ends it.
type transit struct {
	device.Buffer
	r  *Request  // nil once it has completed
	op *windowOp // if it is one's, which then outlives the jobs

	jobs   int
	err    error // the driver's first failure
	ended  bool  // the request has been given its result,
	result error // which this is

	// Out of the buffer. The first ready of ahead have been filled, up to next.
	ahead             fifo[stage]
	ready, used, next int // used counts bytes of the first

	// Into the buffer.
	filling        stage
	fillAt, filled int

	share   shareState
	exports []byte // the payload of Share
}

// onDevice gives r its buffer. An empty one is no different from the host's.
func (r *Request) onDevice(b device.Buffer) *Request {
	if b.Len() != 0 {
		r.dev = &transit{Buffer: b, r: r}
	}
	return r
}

// room returns the length of a receive's buffer.
func (r *Request) room() int {
	if r.dev != nil {
		return r.dev.Len()
	}
	return len(r.buf)
}

// busy reports whether a job is under way. d may be nil.
func (d *transit) busy() bool { return d != nil && d.jobs != 0 }

func (d *transit) at(offset int) uintptr { return d.Pointer() + uintptr(offset) }

func memoryOf(b device.Buffer, offset, n int) plugins.DeviceMemory {
	return plugins.DeviceMemory{Pointer: b.Pointer() + uintptr(offset), Len: n}
}

// do gives j to the copier. then is called when it has ended, with mu and not tx.
func (d *transit) do(c *Conn, j job, then func(error)) {
	d.jobs++
	j.done = func(err error) {
		d.jobs--
		then(err)
		if d.ended && d.jobs == 0 && d.r != nil {
			d.r.complete(d.result)
		}
		if d.op != nil {
			d.op.resume(d.err)
		}
		c.transmit()
	}
	c.e.copier(d.Driver()).add(j)
}

// failed notes how a copy has ended, and reports whether any has failed.
func (d *transit) failed(err error, direction string) bool {
	if err != nil && d.err == nil {
		d.err = fmt.Errorf("spindle: copy %s GPU memory: %w", direction, err)
	}
	return d.err != nil
}

// end is the first step of completing the request with *err, which a failed copy
// overrules. It reports false if the rest has to wait for the last job.
func (d *transit) end(err *error) bool {
	if d.ended, d.result = true, *err; d.jobs != 0 {
		return false
	}
	r := d.r
	if d.err != nil && (*err == nil || errors.Is(*err, errs.ErrTruncated)) {
		*err, r.status.N = d.err, 0
	}
	d.filling.release()
	for d.ahead.len() != 0 {
		r.lane.conn.unstage(d.ahead.pop())
	}
	if r.kind == kindSend {
		r.lane.conn.uncramp() // the turn that it was given may be unused
	}
	d.r, d.filling, d.ready = nil, stage{}, 0
	return true
}

// readAhead starts to copy the bytes between from and end that are to leave next.
func (d *transit) readAhead(c *Conn, from, end int) {
	if d.ahead.len() == 0 {
		d.next = from
	}
	for d.next < end && d.mayStage(c.gpu.staged) {
		s := c.e.copier(d.Driver()).stage(min(end-d.next, chunkBytes))
		d.do(c, s.from(d.at(d.next)), func(err error) {
			if !d.failed(err, "from") {
				d.ready++
			}
			if !d.ended && d.op == nil {
				c.resumeSend(d.r)
			}
		})
		d.ahead.push(s)
		d.next += len(s.bytes)
		c.gpu.staged++
	}
}

// mayStage always allows an operation one chunk, since nothing would tell it of room.
func (d *transit) mayStage(staged int) bool {
	return staged < aheadChunks || d.ahead.len() == 0 && (staged < maxStaged || d.op != nil)
}

// peek returns the next bytes, or none if they have not been copied yet.
func (d *transit) peek() []byte {
	if d.ready == 0 {
		return nil
	}
	return d.ahead.first().bytes[d.used:]
}

// consume drops n of peek's bytes.
func (d *transit) consume(c *Conn, n int) {
	if d.used += n; d.used == len(d.ahead.first().bytes) {
		d.ready, d.used = d.ready-1, 0
		c.unstage(d.ahead.pop())
	}
}

func (c *Conn) unstage(s stage) {
	s.release()
	c.gpu.staged--
	c.uncramp()
}

func (c *Conn) uncramp() {
	if r := c.gpu.cramped.pop(); r != nil {
		c.streams.push(&r.node, r)
		c.wantTurn()
	}
}

// space returns host memory for bytes from offset on, of which there will be none
// from end on. They follow those of the last call, unless land came in between.
func (d *transit) space(c *Conn, offset, end int) []byte {
	if d.filling.bytes == nil {
		d.filling, d.fillAt = c.e.copier(d.Driver()).stage(min(end-offset, chunkBytes)), offset
	}
	return d.filling.bytes[d.filled:]
}

// wrote says that the first n bytes of space have been filled.
func (d *transit) wrote(c *Conn, n int) {
	if d.filled += n; d.filled == len(d.filling.bytes) {
		d.land(c)
	}
}

// store copies data to offset, as far as it lies before end.
func (d *transit) store(c *Conn, offset, end int, data []byte) {
	for len(data) != 0 && offset < end && !d.ended && d.err == nil {
		n := copy(d.space(c, offset, end), data)
		d.wrote(c, n)
		offset, data = offset+n, data[n:]
	}
}

// land starts the copy of what has been stored.
func (d *transit) land(c *Conn) {
	s := d.filling
	if s.bytes = s.bytes[:d.filled]; d.filled == 0 {
		s.release()
	} else {
		d.landBy(c, s.to(d.at(d.fillAt)), d.filled, s.release)
	}
	d.filling, d.filled = stage{}, 0
}

// adopt copies the beginning of a message from where it lies, and then calls release.
func (d *transit) adopt(c *Conn, data []byte, release func()) {
	cp, data := c.e.copier(d.Driver()), data[:min(len(data), d.Len())]
	d.landBy(c, job{run: func() error { return cp.upload(d.Pointer(), data) }}, len(data), release)
}

func (d *transit) landBy(c *Conn, j job, n int, release func()) {
	c.addLanding(n + landingCharge)
	d.do(c, j, func(err error) {
		d.failed(err, "to")
		release()
		c.addLanding(-n - landingCharge)
	})
}

func (c *Conn) addLanding(n int) {
	c.gpu.landing += n
	c.throttled = c.gpu.landing > maxLandingBytes
}
