// Package card is an RDMA card in software: a plugin for the nodes of one process
// whose links are a plugins.Accessor. Frames go through plugins/memory.
//
// An operation touches memory some time after Post, in several steps and on a
// goroutine of the link's, and completes later still. So the race detector sees a
// buffer that is used too early, provided that nothing else orders the two. The
// delays are seeded. Only nodes that share one Plugin reach each other.
package card

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"sync"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/memory"
)

// Name is the plugin's.
const Name = "card"

// Options describe a card. Zero fields take the defaults that they name.
type Options struct {
	// Seed decides the delays.
	Seed uint64
	// Atomics makes Regions serve MayAtomic.
	Atomics bool
	// MaxBytes (256 KiB) and ReadFrom (32 KiB) are the links' limits.
	MaxBytes, ReadFrom int
	// Depth (16) is how many operations a link has under way before it is busy.
	Depth int
	// Device, if set, makes the links a plugins.DeviceAccessor. It returns the host
	// memory behind n bytes of a make-believe GPU's.
	Device func(p uintptr, n int) ([]byte, error)
}

// Counts say what all links of a Plugin have done.
type Counts struct {
	// Posted and Done count operations by kind, and Bytes what the latter moved.
	Posted, Done, Bytes [plugins.CompareSwap + 1]int
	// Faults counts the operations that have broken a link.
	Faults int
	// Registered counts all Regions, and Live those that are open.
	Registered, Live int
	// Refused counts the calls that FailRegister and FailPost have failed.
	Refused int
}

// ErrInjected is the failure that FailRegister and FailPost cause.
var ErrInjected = errors.New("card: failing on demand")

// failure spares some calls, and fails the rest.
type failure struct {
	on     bool
	spared int
}

// Plugin is a plugins.Plugin. It is safe from many goroutines.
type Plugin struct {
	options Options
	frames  *memory.Plugin

	// mu guards what follows and the state of all links, and is held while
	// memory is touched.
	mu             sync.Mutex
	changed        sync.Cond // wakes the links' goroutines
	serial         uint64    // numbers links and Regions
	links          map[uint64]*link
	regions        map[uint64]*region
	counts         Counts
	register, post failure
	allowed        int // operations that may still begin; negative means any
}

// New returns a card that does all it is asked.
func New(o Options) *Plugin {
	o.MaxBytes, o.ReadFrom, o.Depth = cmp.Or(o.MaxBytes, 256<<10), cmp.Or(o.ReadFrom, 32<<10), cmp.Or(o.Depth, 16)
	p := &Plugin{options: o, frames: memory.New(), links: map[uint64]*link{}, regions: map[uint64]*region{}, allowed: -1}
	p.changed.L = &p.mu
	return p
}

// Counts returns the counters as they are now.
func (p *Plugin) Counts() Counts {
	p.mu.Lock()
	defer p.mu.Unlock()
	counts := p.counts
	counts.Live = len(p.regions)
	return counts
}

// FailRegister lets so many more calls of Register succeed, and fails the rest.
func (p *Plugin) FailRegister(after int) { p.change(func() { p.register = failure{true, after} }) }

// FailPost is FailRegister for Post.
func (p *Plugin) FailPost(after int) { p.change(func() { p.post = failure{true, after} }) }

// Stall lets so many more operations begin. The rest stay under way.
func (p *Plugin) Stall(after int) { p.change(func() { p.allowed = after }) }

// Mend undoes FailRegister, FailPost and Stall.
func (p *Plugin) Mend() {
	p.change(func() { p.register, p.post, p.allowed = failure{}, failure{}, -1 })
}

func (p *Plugin) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
	p.changed.Broadcast()
}

// fails needs p.mu.
func (p *Plugin) fails(f *failure) bool {
	if f.spared--; !f.on || f.spared >= 0 {
		return false
	}
	p.counts.Refused++
	return true
}

// Info describes the plugin.
func (*Plugin) Info() plugins.Info {
	return plugins.Info{Name: Name, Summary: "remote memory access in software, for tests", Priority: 120, EagerLimit: 16 << 10}
}

// Open never fails.
func (p *Plugin) Open(env plugins.Env) (plugins.Transport, error) {
	frames, err := p.frames.Open(env)
	return transport{frames, p}, err
}

type transport struct {
	plugins.Transport
	p *Plugin
}

var errBadNote = errors.New("the peer's note is not a link's number")

// Connect tells the peer this link's number, by which Regions know their one user.
func (t transport) Connect(ctx context.Context, s plugins.Session) (plugins.Link, error) {
	frames, err := t.Transport.Connect(ctx, s)
	if err != nil {
		return nil, err
	}
	l := &link{Link: frames, p: t.p}
	t.p.change(func() {
		t.p.serial++
		l.id, t.p.links[t.p.serial] = t.p.serial, l
	})
	l.random = rand.New(rand.NewPCG(t.p.options.Seed, l.id))
	if l.peer, err = swapNumbers(s, l.id); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	if t.p.options.Device != nil {
		return deviceLink{l}, nil
	}
	return l, nil
}

func swapNumbers(s plugins.Session, ours uint64) (theirs uint64, err error) {
	if err := s.Send(binary.LittleEndian.AppendUint64(nil, ours)); err != nil {
		return 0, err
	}
	note, files, err := s.Recv()
	for _, f := range files {
		f.Close()
	}
	if err != nil || len(note) != 8 {
		return 0, cmp.Or(err, errBadNote)
	}
	return binary.LittleEndian.Uint64(note), nil
}

// Named returns the card under another name, as that of the one plugin whose sides
// the harness keeps in one process.
func (p *Plugin) Named(name string) plugins.Plugin { return named{p, name} }

type named struct {
	*Plugin
	name string
}

func (n named) Info() plugins.Info {
	info := n.Plugin.Info()
	info.Name = n.name
	return info
}
