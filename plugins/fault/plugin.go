package fault

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spindle-go/spindle/plugins"
)

// Wrap returns p with the Injector's faults, for Config.Instances. It has p's
// name, so it takes the place of a registered p, and is a plugins.Network if p
// is. Allow no unwrapped plugin beside it, or a connection may avoid the faults.
func (in *Injector) Wrap(p plugins.Plugin) plugins.Plugin { return in.wrap(p, nil) }

func (in *Injector) wrap(p plugins.Plugin, file *rulesFile) plugins.Plugin {
	wrapped := &plugin{Plugin: p, injector: in, file: file}
	if network, ok := p.(plugins.Network); ok {
		return networkPlugin{wrapped, network}
	}
	return wrapped
}

type plugin struct {
	plugins.Plugin
	injector *Injector
	file     *rulesFile // nil unless the rules come from one
}

// networkPlugin leaves Dial alone: the peer has no name yet.
type networkPlugin struct {
	*plugin
	plugins.Network
}

func (p *plugin) Options() []plugins.Option {
	if c, ok := p.Plugin.(plugins.Configurable); ok {
		return c.Options()
	}
	return nil
}

func (p *plugin) Open(env plugins.Env) (plugins.Transport, error) {
	inner, err := p.Plugin.Open(env)
	if err != nil || inner == nil {
		return nil, err
	}
	if p.file != nil {
		p.file.follow(env.Logger)
	}
	return &transport{plugin: p, inner: inner, name: p.Info().Name, attempts: map[string]uint64{}}, nil
}

// maxPeers bounds transport.attempts, which starts again when it is reached.
const maxPeers = 1 << 16

type transport struct {
	*plugin
	inner plugins.Transport
	name  string

	mu       sync.Mutex
	attempts map[string]uint64 // by peer
}

func (t *transport) Priority() int {
	if r, ok := t.inner.(plugins.Ranked); ok {
		return r.Priority()
	}
	return t.Info().Priority
}

func (t *transport) Close() error {
	if t.file != nil {
		defer t.file.leave()
	}
	return t.inner.Close()
}

// attempt returns what sets this handshake's choices, and its link's, apart.
func (t *transport) attempt(peer string) uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.attempts) >= maxPeers {
		clear(t.attempts)
	}
	t.attempts[peer]++
	return uint64(dice(hashName(t.name + " " + peer)).with(t.attempts[peer]))
}

func (t *transport) Connect(ctx context.Context, s plugins.Session) (plugins.Link, error) {
	in, peer := t.injector, s.PeerName()
	salt := t.attempt(peer)
	if err := t.awaitHealing(ctx, peer); err != nil {
		return nil, err
	}
	if t.strikes(Decline, peer, salt) {
		in.count(&in.stats.Declined, 1)
		return nil, fmt.Errorf("%w: declined", ErrInjected)
	}
	inner, err := t.inner.Connect(ctx, s)
	if err != nil || inner == nil {
		return nil, err
	}
	// Deciding only now makes it one choice per handshake, however many
	// plugins were tried before.
	if t.strikes(Refuse, peer, salt) {
		in.count(&in.stats.Refused, 1)
		return nil, errors.Join(fmt.Errorf("%w: handshake refused", ErrInjected), inner.Close(), s.TakeSocket().Close())
	}
	return newLink(in, inner, t.name, peer, salt), nil
}

func (t *transport) strikes(kind Kind, peer string, salt uint64) bool {
	entries, _ := t.injector.rulesFor(t.name, peer)
	for _, e := range entries {
		if e.Kind == kind && e.at(time.Now()).open && e.strikes(e.dice.with(salt)) {
			return true
		}
	}
	return false
}

// partitioned also returns when the answer may next change by itself.
func (t *transport) partitioned(peer string) (cutOff bool, until time.Time) {
	entries, _ := t.injector.rulesFor(t.name, peer)
	now := time.Now()
	for _, e := range entries {
		if p := e.at(now); e.Kind == Partition && p.open {
			cutOff, until = true, earlier(until, p.until)
		}
	}
	return cutOff, until
}

func (t *transport) awaitHealing(ctx context.Context, peer string) error {
	changed := make(chan struct{}, 1)
	defer t.injector.watch(func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	})()
	for first := true; ; first = false {
		cutOff, until := t.partitioned(peer)
		if !cutOff {
			return nil
		}
		if first {
			t.injector.count(&t.injector.stats.HeldHandshakes, 1)
		}
		var scheduled <-chan time.Time
		if !until.IsZero() {
			scheduled = time.After(time.Until(until))
		}
		select {
		case <-changed:
		case <-scheduled:
		case <-ctx.Done():
			return fmt.Errorf("%w: partitioned from %q: %w", ErrInjected, peer, context.Cause(ctx))
		}
	}
}
