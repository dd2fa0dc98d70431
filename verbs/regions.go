package verbs

import (
	"errors"
	"sync"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/verbs/internal/ibv"
)

// regions is the memory that is open to a link's peer. mu is held across the
// calls to the card, so none is under way when closeAll returns.
type regions struct {
	mu     sync.Mutex
	open   map[*region]struct{}
	sealed bool
}

type region struct {
	set    *regions
	memory *ibv.Region // nil once closed; under set.mu
	rights plugins.Rights
	token  []byte
}

var errEnded = errors.New("verbs: the link has ended")

func (l *link) Register(mem []byte, rights plugins.Rights) (plugins.Region, error) {
	rights &= plugins.MayRead | plugins.MayWrite | plugins.MayAtomic
	if !l.transport.atomics {
		rights &^= plugins.MayAtomic
	}
	set := &l.regions
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.sealed {
		return nil, errEnded
	}
	memory, err := l.domain.Register(mem, accessFor(rights))
	if err != nil {
		return nil, l.transport.notice(err)
	}
	r := &region{set, memory, rights, token{rights, memory.Remote(), uint64(len(mem))}.encode()}
	if set.open == nil {
		set.open = make(map[*region]struct{})
	}
	set.open[r] = struct{}{}
	return r, nil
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
	r.set.mu.Lock()
	defer r.set.mu.Unlock()
	return r.close()
}

func (r *region) close() error {
	if err := r.memory.Close(); err != nil {
		return err
	}
	r.memory = nil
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
	defer s.mu.Unlock()
	for r := range s.open {
		err = errors.Join(err, r.close())
	}
	return err
}
