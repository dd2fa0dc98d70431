package remote

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
)

const (
	// spawnPrefix gives a spawned actor the id that Proto.Actor's remote would.
	spawnPrefix = "activator/Remote$"
	// maxSpawning is how many producers may run at once. Past it, the connections
	// that ask for more wait.
	maxSpawning = 64
)

// activator spawns the registered kinds.
type activator struct {
	spawning chan struct{}
	living   atomic.Int64

	mu    sync.Mutex
	kinds map[string]*actor.Props
}

func (a *activator) init(kinds map[string]*actor.Props) {
	a.spawning = make(chan struct{}, maxSpawning)
	a.kinds = map[string]*actor.Props{}
	maps.Copy(a.kinds, kinds)
}

// Register lets every peer spawn actors from props under the name kind. It
// replaces an earlier registration, and nil props remove it.
func (r *Remote) Register(kind string, props *actor.Props) {
	a := &r.activator
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.kinds[kind] = props; props == nil {
		delete(a.kinds, kind)
	}
}

// Kinds lists the registered kinds, sorted.
func (r *Remote) Kinds() []string {
	a := &r.activator
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Sorted(maps.Keys(a.kinds))
}

// onSpawn leaves the reader free, since a producer may be slow or ask the peer
// for something.
func (p *peer) onSpawn(request control) error {
	r := p.r
	if checkNames(spawnPrefix+request.id) != nil {
		return fmt.Errorf("%w: the name to spawn is too long", errMalformed)
	}
	select {
	case r.activator.spawning <- struct{}{}:
	case <-p.life.Done():
		return p.life.Err()
	}
	r.running.Go(func() {
		defer func() { <-r.activator.spawning }()
		answer := r.activate(request.id, request.text)
		answer.kind, answer.serial = kindSpawned, request.serial
		_ = p.out.putControl(answer, letter{}) // a failure ends the connection, and the wait with it
	})
	return nil
}

// activate spawns an actor, and says how that went.
func (r *Remote) activate(name, kind string) control {
	a := &r.activator
	a.mu.Lock()
	props := a.kinds[kind]
	a.mu.Unlock()
	if props == nil {
		return control{code: uint8(spawnUnknownKind)}
	}
	if name == "" {
		name = r.system.ProcessRegistry.NextId()
	}
	pid, err := r.spawnCounted(props, spawnPrefix+name)
	switch {
	case err == nil:
		return control{code: uint8(spawnDone), id: pid.GetId()}
	case errors.Is(err, actor.ErrNameExists):
		return control{code: uint8(spawnNameExists), id: spawnPrefix + name}
	}
	text := err.Error()
	return control{code: uint8(spawnFailed), text: text[:min(len(text), maxReason)]}
}

func (r *Remote) spawnCounted(props *actor.Props, id string) (pid *actor.PID, err error) {
	registry, living := r.system.ProcessRegistry, &r.activator.living
	// Proto.Actor would run the producer before it looks at the name.
	if _, taken := registry.GetLocal(id); taken {
		return nil, actor.ErrNameExists
	}
	if living.Add(1) > int64(r.config.MaxSpawned) {
		living.Add(-1)
		return nil, fmt.Errorf("it has spawned %d actors, which is its Config.MaxSpawned", r.config.MaxSpawned)
	}
	defer func() {
		if process, alive := registry.Get(pid); err == nil && alive {
			r.newHook(pid, process, func(actor.TerminatedReason) { living.Add(-1) }).set()
		} else {
			living.Add(-1)
		}
	}()
	defer recoverInto(&err)
	return r.system.Root.SpawnNamed(props, id)
}
