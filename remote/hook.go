package remote

import (
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
)

// hook calls a function when a local actor ends. It is a watcher without a
// mailbox or a goroutine.
type hook struct {
	r       *Remote
	pid     *actor.PID
	target  *actor.PID
	process actor.Process // the target's, since its name may pass to another actor
	ended   func(actor.TerminatedReason)
	spent   atomic.Bool
}

// newHook runs no code of the target's, so it may be called under a lock.
func (r *Remote) newHook(target *actor.PID, process actor.Process, ended func(actor.TerminatedReason)) *hook {
	h := &hook{r: r, target: target, process: process, ended: ended}
	// A PID keeps the process that it has once sent to. After that the registry
	// need not, so a hook leaves nothing there and a late Terminated still finds it.
	registry := r.system.ProcessRegistry
	h.pid, _ = registry.Add(h, "spindle-hook"+registry.NextId())
	r.root.Send(h.pid, nil)
	registry.Remove(h.pid)
	return h
}

// set begins the watch. It may come after cancel.
func (h *hook) set() {
	h.tell(&actor.Watch{Watcher: h.pid})
	if h.spent.Load() {
		h.tell(&actor.Unwatch{Watcher: h.pid})
	}
}

func (h *hook) cancel() {
	if !h.spent.Swap(true) {
		h.tell(&actor.Unwatch{Watcher: h.pid})
	}
}

func (h *hook) tell(message actor.SystemMessage) {
	h.r.guard(func() { h.process.SendSystemMessage(h.target, message) })
}

func (h *hook) SendSystemMessage(_ *actor.PID, message any) {
	if t, ok := message.(*actor.Terminated); ok && !h.spent.Swap(true) {
		h.ended(t.Why)
	}
}

func (*hook) SendUserMessage(*actor.PID, any) {}
func (*hook) Stop(*actor.PID)                 {}
