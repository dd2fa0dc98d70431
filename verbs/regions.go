package verbs

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/verbs/internal/ibv"
)

// regions is the memory that is open to a link's peer. Pinning or releasing
// gigabytes takes long, so mu is never held across a call to the card.
type regions struct {
	mu     sync.Mutex
	open   map[*region]struct{}
	sealed bool
	// pinning counts the calls of Register that use the link's domain. It grows
	// only under mu, and not once sealed is set.
	pinning sync.WaitGroup
}

type region struct {
	set    *regions
	rights plugins.Rights
	token  []byte

	mu     sync.Mutex  // makes a second Close wait for the first
	memory *ibv.Region // nil once closed
}

var errEnded = errors.New("verbs: the link has ended")

func (l *link) Register(mem []byte, rights plugins.Rights) (plugins.Region, error) {
	rights &= plugins.MayRead | plugins.MayWrite | plugins.MayAtomic
	if !l.transport.atomics {
		rights &^= plugins.MayAtomic
	}
	set := &l.regions
	if !set.unlessSealed(func() { set.pinning.Add(1) }) {
		return nil, errEnded
	}
	defer set.pinning.Done()
	memory, err := l.domain.Register(mem, accessFor(rights))
	if err != nil {
		return nil, l.transport.notice(err)
	}
	r := &region{set: set, rights: rights, token: token{rights, memory.Remote(), uint64(len(mem))}.encode(), memory: memory}
	if !set.unlessSealed(func() { set.open[r] = struct{}{} }) {
		// Halt came meanwhile. Nobody has seen the token.
		return nil, errors.Join(errEnded, r.Close())
	}
	return r, nil
}

func (s *regions) unlessSealed(change func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.sealed {
		change()
	}
	return !s.sealed
}

// accessFor leaves LocalWrite out where it can, so read-only pages can be sent.
func accessFor(rights plugins.Rights) (access ibv.Access) {
	if rights&plugins.MayRead != 0 {
		access |= ibv.RemoteRead
	}
	if rights&plugins.MayWrite != 0 {
		access |= ibv.RemoteWrite | ibv.LocalWrite
	}
	if rights&plugins.MayAtomic != 0 {
		access |= ibv.RemoteAtomic | ibv.LocalWrite
	}
	return access
}

func (r *region) Token() []byte          { return r.token }
func (r *region) Rights() plugins.Rights { return r.rights }

func (r *region) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.memory.Close(); err != nil {
		return err
	}
	r.memory = nil
	r.set.mu.Lock()
	defer r.set.mu.Unlock()
	delete(r.set.open, r)
	return nil
}

// seal makes Register fail, and reports whether any region is open.
func (s *regions) seal() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sealed = true
	return len(s.open) > 0
}

func (s *regions) closeAll() (err error) {
	s.mu.Lock()
	open := slices.Collect(maps.Keys(s.open))
	s.mu.Unlock()
	for _, r := range open {
		err = errors.Join(err, r.Close())
	}
	return err
}
