package card

import (
	"encoding/binary"

	"github.com/spindle-go/spindle/plugins"
)

// region is open for as long as it is in the Plugin's table.
type region struct {
	owner  *link
	id     uint64
	token  []byte
	mem    []byte
	rights plugins.Rights
}

func (l *link) Register(mem []byte, rights plugins.Rights) (plugins.Region, error) {
	p := l.p
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case len(mem) == 0:
		panic("card: Register of no bytes")
	case l.halted:
		return nil, errHalted
	case p.fails(&p.register):
		return nil, ErrInjected
	case !p.options.Atomics:
		rights &^= plugins.MayAtomic
	}
	p.serial++
	r := &region{l, p.serial, binary.LittleEndian.AppendUint64(nil, p.serial), mem, rights}
	p.regions[r.id] = r
	p.counts.Registered++
	return r, nil
}

func (r *region) Token() []byte          { return r.token }
func (r *region) Rights() plugins.Rights { return r.rights }

func (r *region) Close() error {
	p := r.owner.p
	p.change(func() { delete(p.regions, r.id) })
	return nil
}
