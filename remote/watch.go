package remote

import (
	"errors"
	"fmt"

	"github.com/asynkron/protoactor-go/actor"
)

// This file has the watches of actors here on actors elsewhere. On the wire a
// watch is only its serial, so a peer can end none but those that it was sent.

const addressTerminated = actor.TerminatedReason_AddressTerminated

var errTooManyWatches = errors.New("too many watches on one connection: see Config.MaxWatches")

// watchKey makes a second Watch by the same watcher the same watch, as it is locally.
type watchKey struct {
	address, id string
	watcher     string
	actor       *actor.ActorProcess // tells two holders of a name apart; nil for a future
}

type watch struct {
	key          watchKey
	serial       uint64
	who, watcher *actor.PID
	hook         *hook // on the watcher, if that is an actor
}

type watchTable struct {
	bySerial map[uint64]*watch
	byKey    map[watchKey]*watch
}

func (t *watchTable) add(w *watch) {
	if t.bySerial == nil {
		t.bySerial, t.byKey = map[uint64]*watch{}, map[watchKey]*watch{}
	}
	t.bySerial[w.serial], t.byKey[w.key] = w, w
}

func (t *watchTable) remove(w *watch) {
	delete(t.bySerial, w.serial)
	delete(t.byKey, w.key)
}

func (r *Remote) watchKey(who, watcher *actor.PID) watchKey {
	process, _ := r.system.ProcessRegistry.Get(watcher)
	local, _ := process.(*actor.ActorProcess)
	return watchKey{address: who.Address, id: who.Id, watcher: watcher.Id, actor: local}
}

func (r *Remote) watch(who, watcher *actor.PID) {
	if _, alive := r.system.ProcessRegistry.Get(watcher); !alive {
		return
	}
	w := &watch{key: r.watchKey(who, watcher), serial: r.serials.Add(1), who: who, watcher: watcher}
	if checkNames(who.Id) != nil {
		r.terminate(w, actor.TerminatedReason_NotFound)
		return
	}
	if w.key.actor != nil {
		w.hook = r.newHook(watcher, w.key.actor, func(actor.TerminatedReason) { r.unwatch(w.key) })
	}
	var added bool
	err := r.post(who.Address, func(out *outbox) (err error) {
		added, err = out.addWatch(w)
		return err
	})
	if errors.Is(err, errTooManyWatches) {
		r.refuseWatch(who, err)
	}
	if err != nil {
		r.terminate(w, addressTerminated)
	} else if added && w.hook != nil {
		w.hook.set()
	}
}

func (r *Remote) refuseWatch(who *actor.PID, why error) {
	loss := &r.losses[refused]
	count := loss.count.Add(1)
	loss.log.Warn().Str("address", who.Address).Str("actor", who.Id).Uint64("count", count).
		Str("why", why.Error()).Msg("a watch was refused, and answered with Terminated")
}

func (o *outbox) addWatch(w *watch) (added bool, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.watches.byKey[w.key] != nil {
		return false, nil
	}
	if len(o.watches.bySerial) >= o.r.config.MaxWatches {
		return false, errTooManyWatches
	}
	if err := o.putControlLocked(control{kind: kindWatch, serial: w.serial, id: w.who.Id}, letter{}); err != nil {
		return false, err
	}
	o.watches.add(w)
	return true, nil
}

func (r *Remote) unwatch(key watchKey) {
	var w *watch
	r.ifRouted(key.address, func(out *outbox) {
		out.mu.Lock()
		defer out.mu.Unlock()
		if w = out.watches.byKey[key]; w != nil {
			out.watches.remove(w)
			// A failure ends the connection, and the watch with it.
			_ = out.putControlLocked(control{kind: kindUnwatch, serial: w.serial}, letter{})
		}
	})
	if w != nil && w.hook != nil {
		w.hook.cancel()
	}
}

// onTerminated ignores a serial that it does not know: an unwatch may have
// crossed the record.
func (p *peer) onTerminated(c control) error {
	if _, ok := actor.TerminatedReason_name[int32(c.code)]; !ok {
		return fmt.Errorf("%w: terminated for reason %d", errMalformed, c.code)
	}
	p.out.mu.Lock()
	w := p.out.watches.bySerial[c.serial]
	if w != nil {
		p.out.watches.remove(w)
	}
	p.out.mu.Unlock()
	if w != nil {
		p.r.terminate(w, actor.TerminatedReason(c.code))
	}
	return nil
}

// terminate tells the watcher of a watch that is in no table.
func (r *Remote) terminate(w *watch, why actor.TerminatedReason) {
	if w.hook != nil {
		w.hook.cancel()
	}
	process, alive := r.system.ProcessRegistry.Get(w.watcher)
	if local, _ := process.(*actor.ActorProcess); alive && local == w.key.actor {
		r.guard(func() { process.SendSystemMessage(w.watcher, &actor.Terminated{Who: w.who, Why: why}) })
	}
}
