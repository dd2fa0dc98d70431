package remote

import (
	"context"
	"errors"
	"fmt"

	"github.com/asynkron/protoactor-go/actor"
)

// ErrUnknownKind means that the node has not registered the kind that it was
// asked to spawn.
var ErrUnknownKind = errors.New("no such kind is registered")

// spawnStatus is the code in a spawned record.
type spawnStatus uint8

const (
	spawnDone spawnStatus = iota
	spawnNameExists
	spawnUnknownKind
	spawnFailed
)

type spawnResult struct {
	pid *actor.PID
	err error
}

// Spawn has the node at address spawn an actor of a kind that it has registered.
// The actor is nobody's child, and outlives the connection: watch and stop it as
// any other. If ctx ends or the connection is lost first, it may have been
// spawned all the same.
func (r *Remote) Spawn(ctx context.Context, address, kind string) (*actor.PID, error) {
	return r.SpawnNamed(ctx, address, "", kind)
}

// SpawnNamed is Spawn for an actor with a name. If that is taken, it returns the
// PID of the actor that has it, and an error that is actor.ErrNameExists.
func (r *Remote) SpawnNamed(ctx context.Context, address, name, kind string) (*actor.PID, error) {
	result := r.spawn(ctx, address, name, kind)
	if result.err != nil {
		return result.pid, fmt.Errorf("remote: spawn %q at %q: %w", kind, address, result.err)
	}
	return result.pid, nil
}

func (r *Remote) spawn(ctx context.Context, address, name, kind string) spawnResult {
	if err := errors.Join(ctx.Err(), checkNames(spawnPrefix+name, kind)); err != nil {
		return spawnResult{err: err}
	}
	if address == r.address || address == noHost {
		return resultOf(r.activate(name, kind), r.address)
	}
	request := control{kind: kindSpawn, serial: r.serials.Add(1), id: name, text: kind}
	answer := make(chan spawnResult, 1)
	defer r.ifRouted(address, func(out *outbox) { out.takeSpawn(request.serial) })
	err := r.post(address, func(out *outbox) error {
		out.mu.Lock()
		out.expectSpawn(request.serial, answer)
		out.mu.Unlock()
		return out.put(request.append(nil), letter{})
	})
	if err != nil {
		return spawnResult{err: err}
	}
	select {
	case result := <-answer:
		return result
	case <-ctx.Done():
		return spawnResult{err: ctx.Err()}
	}
}

// expectSpawn is called with o.mu held.
func (o *outbox) expectSpawn(serial uint64, answer chan<- spawnResult) {
	if o.spawns == nil {
		o.spawns = map[uint64]chan<- spawnResult{}
	}
	o.spawns[serial] = answer
}

func (o *outbox) takeSpawn(serial uint64) chan<- spawnResult {
	o.mu.Lock()
	defer o.mu.Unlock()
	answer := o.spawns[serial]
	delete(o.spawns, serial)
	return answer
}

func (p *peer) onSpawned(c control) {
	if answer := p.out.takeSpawn(c.serial); answer != nil {
		answer <- resultOf(c, p.address())
	}
}

func resultOf(spawned control, address string) spawnResult {
	switch spawnStatus(spawned.code) {
	case spawnDone:
		return spawnResult{pid: actor.NewPID(address, spawned.id)}
	case spawnNameExists:
		return spawnResult{pid: actor.NewPID(address, spawned.id), err: actor.ErrNameExists}
	case spawnUnknownKind:
		return spawnResult{err: ErrUnknownKind}
	}
	return spawnResult{err: fmt.Errorf("the node says %q", spawned.text)}
}
