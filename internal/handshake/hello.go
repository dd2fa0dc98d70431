package handshake

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/plugins"
)

const (
	maxName    = 255
	maxPlugins = 64
	maxReason  = 512
)

// Hello is what a side says of itself.
type Hello struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// PeerTimeout is never, unless it is positive.
	PeerTimeout time.Duration `json:"peer_timeout_ns"`
	Plugins     []Offer       `json:"plugins"`
	Want        string        `json:"want,omitempty"`
	// Features names what the side understands beyond its wire version.
	Features []string `json:"features,omitempty"`
	Terms
}

// Terms say which connection a handshake is for. They are the caller's business.
type Terms struct {
	// Reconnect is how long the side lets a broken link take to heal, if positive.
	Reconnect time.Duration `json:"reconnect_ns,omitempty"`
	// Session is the dialler's secret name for the connection.
	Session string `json:"session,omitempty"`
	// Rejoin says that the connection exists, and needs a new link.
	Rejoin bool `json:"rejoin,omitempty"`
	// Declared says that the dialler wants the one connection that the two nodes
	// may have declared to each other.
	Declared bool `json:"declared,omitempty"`
	// WantID is the id that the listener must have, if any. The connection is then
	// declared between two ids, not two names.
	WantID string `json:"want_id,omitempty"`
	// Serial is the dialler's number for the connection, by which tools match its two ends.
	Serial uint64 `json:"serial,omitempty"`
}

// Offer is the state of one known plugin.
type Offer struct {
	Name string `json:"name"`
	// Barred says that the node's settings do not allow it.
	Barred bool `json:"barred,omitempty"`
	// Unusable says why it could not be opened.
	Unusable string `json:"unusable,omitempty"`
}

func (o Offer) usable() bool { return !o.Barred && o.Unusable == "" }

// Refusal is the listener's last message to a dialler that it turns away, and
// the dialler's error. Admit returns one to set Code.
type Refusal struct {
	Reason string `json:"reason"`
	Code   string `json:"code,omitempty"`
}

func (r Refusal) Error() string { return r.Reason }

// Is lets the dialler tell that it was turned away for who it is.
func (r Refusal) Is(target error) bool {
	return r.Code == codeUnauthorized && target == errs.ErrUnauthorized
}

// unauthorized returns an errs.ErrUnauthorized in words of its own.
func unauthorized(text string) error { return errs.Reworded(text, errs.ErrUnauthorized) }

func (l Local) hello() Hello {
	h := Hello{Name: l.Name, ID: l.ID, PeerTimeout: l.PeerTimeout, Want: l.Want, Features: l.Features, Terms: l.Terms}
	for _, p := range l.Plugins {
		p.Unusable = clip(p.Unusable)
		h.Plugins = append(h.Plugins, p.Offer)
	}
	return h
}

// exchangeHellos ends on both sides if the listener has the wrong name: each
// sees that for itself.
func (s *stream) exchangeHellos(local Local) (peer Hello, err error) {
	ours := local.hello()
	if err := ours.validate(); err != nil {
		return Hello{}, err
	}
	if s.dialer {
		if err := s.send(kindHello, ours); err != nil {
			return Hello{}, err
		}
		if err := s.expect(kindAnswer, &peer); err != nil {
			return Hello{}, err
		}
	} else {
		if err := s.expect(kindHello, &peer); err != nil {
			return Hello{}, err
		}
		if err := s.send(kindAnswer, ours); err != nil {
			return Hello{}, err
		}
	}
	if err := peer.validate(); err != nil {
		return Hello{}, violation("%v", err)
	}
	switch {
	case s.dialer && local.Want != "" && local.Want != peer.Name:
		return Hello{}, unauthorized(fmt.Sprintf("the peer is named %q, not %q", peer.Name, local.Want))
	case s.dialer && local.WantID != "" && local.WantID != peer.ID:
		return Hello{}, unauthorized(fmt.Sprintf("another node, %q, listens there now", peer.Name))
	case !s.dialer && peer.WantID != "" && peer.WantID != local.ID:
		return Hello{}, unauthorized(fmt.Sprintf("%q is looking for a node that listened here before", peer.Name))
	case !s.dialer && peer.Want != "" && peer.Want != local.Name:
		return Hello{}, unauthorized(fmt.Sprintf("%q is looking for %q, and this is %q", peer.Name, peer.Want, local.Name))
	}
	return peer, nil
}

func (h Hello) validate() error {
	if max(len(h.Name), len(h.ID), len(h.Want), len(h.WantID), len(h.Session)) > maxName {
		return fmt.Errorf("a node's name or id has more than %d bytes", maxName)
	}
	if len(h.Plugins) > maxPlugins {
		return fmt.Errorf("%d plugins are offered, and the limit is %d", len(h.Plugins), maxPlugins)
	}
	for i, o := range h.Plugins {
		if (plugins.Info{Name: o.Name}).Validate() != nil {
			return fmt.Errorf("%q is no name for a plugin", clip(o.Name))
		}
		if slices.ContainsFunc(h.Plugins[:i], func(p Offer) bool { return p.Name == o.Name }) {
			return fmt.Errorf("plugin %s is offered twice", o.Name)
		}
	}
	return nil
}

func (h Hello) offer(name string) (Offer, bool) {
	i := slices.IndexFunc(h.Plugins, func(o Offer) bool { return o.Name == name })
	if i < 0 {
		return Offer{}, false
	}
	return h.Plugins[i], true
}

// usable returns the names of the plugins that h can try, best first.
func (h Hello) usable() []string {
	var names []string
	for _, o := range h.Plugins {
		if o.usable() {
			names = append(names, o.Name)
		}
	}
	return names
}

// clip bounds a text that goes to the peer or came from it.
func clip(text string) string {
	const more = "..."
	if len(text) <= maxReason {
		return text
	}
	return strings.ToValidUTF8(text[:maxReason-len(more)], "") + more
}
