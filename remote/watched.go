package remote

import (
	"fmt"
	"sync"

	"github.com/asynkron/protoactor-go/actor"
)

// watchedTable holds one peer's watches on actors here, by the peer's serials.
// Only the peer's reader adds to it.
type watchedTable struct {
	mu    sync.Mutex
	hooks map[uint64]*hook
}

func (t *watchedTable) len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.hooks)
}

func (t *watchedTable) add(serial uint64, h *hook) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.hooks[serial] != nil {
		return false
	}
	if t.hooks == nil {
		t.hooks = map[uint64]*hook{}
	}
	t.hooks[serial] = h
	return true
}

func (t *watchedTable) remove(serial uint64) {
	t.mu.Lock()
	h := t.hooks[serial]
	delete(t.hooks, serial)
	t.mu.Unlock()
	if h != nil {
		h.cancel()
	}
}

func (t *watchedTable) clear() {
	t.mu.Lock()
	hooks := t.hooks
	t.hooks = nil
	t.mu.Unlock()
	for _, h := range hooks {
		h.cancel()
	}
}

func (p *peer) onWatch(c control) error {
	r := p.r
	ended := func(why actor.TerminatedReason) {
		// A failure ends the connection, which tells the watcher too.
		_ = p.out.putControl(control{kind: kindTerminated, serial: c.serial, code: uint8(why)}, letter{})
	}
	pid := r.system.NewLocalPID(c.id)
	process, found := r.system.ProcessRegistry.GetLocal(c.id)
	switch {
	case isReserved(c.id) || isFuture(c.id): // a future would take the Watch for its answer
		r.refuseWatch(pid, errReserved)
		ended(actor.TerminatedReason_NotFound)
	case !found:
		ended(actor.TerminatedReason_NotFound)
	case p.watched.len() >= r.config.MaxWatches:
		r.refuseWatch(pid, errTooManyWatches)
		ended(addressTerminated)
	default:
		h := r.newHook(pid, process, func(why actor.TerminatedReason) {
			p.watched.remove(c.serial)
			ended(why)
		})
		if !p.watched.add(c.serial, h) {
			return fmt.Errorf("%w: a second watch with serial %d", errMalformed, c.serial)
		}
		h.set()
	}
	return nil
}
