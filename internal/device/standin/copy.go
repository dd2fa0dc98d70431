package standin

import (
	"sync"

	"github.com/spindle-go/spindle/internal/device"
)

// transfer is a device.Copy. Its driver's lock guards it.
type transfer struct {
	driver              *Driver
	dst, src            []byte
	polled, ended, told bool
	err                 error
}

// ToHost implements device.Driver.
func (d *Driver) ToHost(dst []byte, src uintptr) (device.Copy, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	from, err := d.facing(dst, src)
	if err != nil {
		return nil, err
	}
	return d.enqueue(ToHost, dst, from)
}

// ToDevice implements device.Driver.
func (d *Driver) ToDevice(dst uintptr, src []byte) (device.Copy, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	to, err := d.facing(src, dst)
	if err != nil {
		return nil, err
	}
	return d.enqueue(ToDevice, to, src)
}

// Move implements device.Driver. Either side may be another Driver's.
func (d *Driver) Move(dst, src uintptr, n int) (device.Copy, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var sides [2][]byte
	for i, p := range []uintptr{dst, src} {
		var err error
		if _, sides[i], err = locate(p, n); err != nil {
			return nil, d.misuse("Move: %w", err)
		}
	}
	if max(dst, src)-min(dst, src) < uintptr(n) {
		return nil, d.misuse("Move between ranges that overlap")
	}
	return d.enqueue(Move, sides[0], sides[1])
}

// facing returns the device's side of a copy to or from host.
func (d *Driver) facing(host []byte, p uintptr) ([]byte, error) {
	if !d.isPinned(host) {
		return nil, d.misuse("a copy of %d bytes that AllocHost did not return", len(host))
	}
	_, mem, err := d.own(p, len(host))
	if err != nil {
		return nil, d.misuse("a copy: %w", err)
	}
	return mem, nil
}

func (d *Driver) enqueue(c Call, dst, src []byte) (device.Copy, error) {
	if err := d.count(c); err != nil {
		return nil, err
	}
	t := &transfer{driver: d, dst: dst, src: src}
	d.queue = append(d.queue, t)
	d.stats.Bytes[c] += len(src)
	d.stats.Copies++
	return t, nil
}

// Hold keeps every copy from ending until release is called.
func (d *Driver) Hold() (release func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.holds++
	return sync.OnceFunc(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.holds--
		d.released.Broadcast()
	})
}

// Synchronize ends every copy that has been started.
func (d *Driver) Synchronize() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := len(d.queue); n > 0 {
		d.runThrough(d.queue[n-1])
	}
	return nil
}

func (d *Driver) runThrough(last *transfer) {
	for !last.ended {
		if d.holds > 0 {
			d.released.Wait()
			continue
		}
		t := d.queue[0]
		d.queue = d.queue[1:]
		if t.err = d.count(End); t.err != nil {
			t.src = t.src[:len(t.src)/2]
		}
		copy(t.dst, t.src)
		t.ended = true
	}
}

func (t *transfer) Poll() (bool, error) {
	d := t.driver
	d.mu.Lock()
	defer d.mu.Unlock()
	if !t.ended && (!t.polled || d.holds > 0) {
		t.polled = true
		return false, nil
	}
	return true, t.finish()
}

func (t *transfer) Wait() error {
	t.driver.mu.Lock()
	defer t.driver.mu.Unlock()
	return t.finish()
}

func (t *transfer) finish() error {
	d := t.driver
	d.runThrough(t)
	if t.told {
		return d.misuse("a question about a copy that has told of its end")
	}
	t.told = true
	d.stats.Copies--
	return t.err
}
