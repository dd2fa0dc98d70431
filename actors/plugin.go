package actors

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/spindle-go/spindle/internal/handshake"
	"github.com/spindle-go/spindle/internal/settings"
	"github.com/spindle-go/spindle/plugins"
)

// plugin is the actor that owns one transport. One that is not allowed is never
// opened, and has no actor.
type plugin struct {
	node     *Node
	settings settings.Plugin
	mailbox  mailbox

	// The transport is opened once, by the actor or earlier by Plugins, which
	// writes these three and then closes opened.
	once      sync.Once
	transport plugins.Transport
	found     *int // the priority of a plugins.Ranked
	err       error
	opened    chan struct{}
}

// PluginErr says why the plugin Settings.Plugins[i] cannot be used on this host.
// It opens the plugin if that is allowed, and spawns nothing.
func (n *Node) PluginErr(i int) error {
	p := n.plugins[i]
	if !p.settings.Allowed {
		return nil
	}
	p.open()
	return p.err
}

// PluginState is a plugin as this node has it. Its Priority is the one in force.
type PluginState struct {
	settings.Plugin
	// Err says why it cannot be used on this host.
	Err error
}

// Plugins opens those that are allowed, spawns nothing, and lists all: best first,
// those not allowed last.
func (n *Node) Plugins() []PluginState {
	failures := map[*plugin]error{}
	for i, p := range n.plugins {
		failures[p] = n.PluginErr(i)
	}
	var list []PluginState
	for _, p := range byPriority(n.plugins) {
		state := PluginState{Plugin: p.settings, Err: failures[p]}
		state.Priority = p.priority()
		list = append(list, state)
	}
	return list
}

// priority may be asked for once the plugin is open, or if it is not allowed.
func (p *plugin) priority() int {
	if p.settings.Placed || p.found == nil {
		return p.settings.Priority
	}
	return *p.found
}

// byPriority orders the plugins anew if a transport has a priority of its own, which
// it has not under a user's list.
func byPriority(all []*plugin) []*plugin {
	if !slices.ContainsFunc(all, func(p *plugin) bool { return p.priority() != p.settings.Priority }) {
		return all
	}
	return slices.SortedStableFunc(slices.Values(all), func(a, b *plugin) int { return cmp.Compare(b.priority(), a.priority()) })
}

// Receive may block, since only handshakes wait for it, and they can give up.
func (p *plugin) Receive(ctx actor.Context) {
	switch ctx.Message().(type) {
	case *actor.Started:
		p.open()
	case *actor.Stopping:
		<-p.node.linksClosed
		p.close()
	}
}

func (p *plugin) guard(f func() error) error {
	return guard(p.node.log, "plugin "+p.settings.Name, f)
}

func (p *plugin) open() {
	p.once.Do(func() {
		defer close(p.opened)
		log := p.node.log.With().Str("plugin", p.settings.Name).Logger()
		env := plugins.Env{Logger: log, Options: p.settings.Options()}
		env.Chosen = p.settings.Placed || len(env.Options) != 0
		p.err = p.guard(func() (err error) {
			if p.transport, err = p.settings.Open(env); err == nil && p.transport == nil {
				err = errors.New("its Open returned neither a transport nor an error")
			}
			if r, ok := p.transport.(plugins.Ranked); ok && err == nil {
				p.found = new(r.Priority())
			}
			return err
		})
		if p.err != nil && env.Chosen {
			log.Warn().Err(p.err).Msg("a plugin that was asked for cannot be used")
		}
	})
}

func (p *plugin) close() {
	p.once.Do(func() {
		p.err = errNodeClosed
		close(p.opened)
	})
	if p.err != nil {
		return
	}
	if err := p.guard(p.transport.Close); err != nil {
		p.node.log.Warn().Err(err).Str("plugin", p.settings.Name).Msg("cannot close a plugin")
	}
}

func (p *plugin) connect(ctx context.Context, s plugins.Session) (link plugins.Link, err error) {
	err = p.guard(func() (err error) {
		if link, err = p.transport.Connect(ctx, s); err == nil && link == nil {
			err = errors.New("its Connect returned neither a link nor an error")
		}
		return err
	})
	return link, err
}

// offers waits until the allowed plugins are open, and lists all, best first.
func (n *Node) offers(ctx context.Context) ([]handshake.Plugin, error) {
	for _, p := range n.plugins {
		if p.settings.Allowed {
			select {
			case <-p.opened:
			case <-ctx.Done():
				return nil, context.Cause(ctx)
			}
		}
	}
	var offers []handshake.Plugin
	for _, p := range ranked(byPriority(n.plugins)) {
		offer := handshake.Offer{Name: p.settings.Name, Barred: !p.settings.Allowed}
		if p.settings.Allowed && p.err != nil {
			offer.Unusable = cmp.Or(p.err.Error(), "no reason given")
		}
		offers = append(offers, handshake.Plugin{Offer: offer, Connect: p.connect})
	}
	return offers, nil
}

// ranked keeps the order of the allowed plugins, and moves each other one up to
// where its priority would have put it, so that it shows as passed over.
func ranked(all []*plugin) []*plugin {
	var list []*plugin
	for _, p := range all {
		at := slices.IndexFunc(list, func(q *plugin) bool { return q.settings.Priority < p.settings.Priority })
		if p.settings.Allowed || at < 0 {
			at = len(list)
		}
		list = slices.Insert(list, at, p)
	}
	return list
}

func (n *Node) eagerLimit(name string) int {
	i := slices.IndexFunc(n.plugins, func(p *plugin) bool { return p.settings.Name == name })
	return n.plugins[i].settings.EagerLimit
}
