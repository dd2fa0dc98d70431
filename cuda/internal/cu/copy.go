//go:build cgo && linux && (amd64 || arm64)

package cu

import (
	"errors"

	"github.com/spindle-go/spindle/internal/device"
)

// maxIdle bounds the events that are kept for later copies.
const maxIdle = 64

// transfer is a device.Copy: an event that follows the copy in the stream.
type transfer struct {
	gpu   *GPU
	event event
}

// ToHost implements device.Driver.
func (g *GPU) ToHost(dst []byte, src uintptr) (device.Copy, error) {
	return g.start(func() error { return g.toHost(dst, src, g.stream) })
}

// ToDevice implements device.Driver.
func (g *GPU) ToDevice(dst uintptr, src []byte) (device.Copy, error) {
	return g.start(func() error { return g.toDevice(dst, src, g.stream) })
}

// Move implements device.Driver.
func (g *GPU) Move(dst, src uintptr, n int) (device.Copy, error) {
	return g.start(func() error { return g.move(dst, src, n, g.stream) })
}

func (g *GPU) start(enqueue func() error) (device.Copy, error) {
	t, err := g.take()
	if err != nil {
		return nil, err
	}
	if err := enqueue(); err != nil {
		return nil, errors.Join(err, t.end(nil))
	}
	if err := g.record(t.event, g.stream); err != nil {
		return nil, t.end(err)
	}
	return t, nil
}

func (g *GPU) take() (*transfer, error) {
	g.mu.Lock()
	if last := len(g.idle) - 1; last >= 0 {
		defer g.mu.Unlock()
		t := g.idle[last]
		g.idle = g.idle[:last]
		return t, nil
	}
	g.mu.Unlock()
	e, err := g.newEvent()
	return &transfer{g, e}, err
}

func (t *transfer) Poll() (bool, error) {
	ended, err := t.gpu.query(t.event)
	if !ended {
		return false, nil
	}
	return true, t.end(err)
}

func (t *transfer) Wait() error { return t.end(t.gpu.wait(t.event)) }

// end gives the event back. One that has failed says nothing of its copy, which must
// be over before its memory is let go. If the stream fails too, nothing runs on it.
func (t *transfer) end(err error) error {
	g := t.gpu
	if err != nil {
		_ = g.drain(g.stream)
	} else if g.keep(t) {
		return nil
	}
	_ = g.destroy(t.event) // the copy's outcome does not depend on it
	return err
}

func (g *GPU) keep(t *transfer) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.idle) == maxIdle {
		return false
	}
	g.idle = append(g.idle, t)
	return true
}
