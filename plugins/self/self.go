// Package self is the plugin for a node that dials itself. Its link is a pair
// of rings on the heap, and makes no system call.
package self

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"

	"github.com/spindle-go/spindle/plugins"
)

func init() { plugins.Register(Plugin()) }

// Plugin returns the plugin, which is registered as "self".
func Plugin() plugins.Plugin { return plugin{} }

type plugin struct{}

func (plugin) Info() plugins.Info {
	return plugins.Info{Name: "self", Summary: "a node that dials itself", Priority: 100, EagerLimit: 64 << 10}
}

func (plugin) Open(plugins.Env) (plugins.Transport, error) {
	return &transport{offers: map[string]*offer{}}, nil
}

var errOtherNode = errors.New("the peer is another node")

// transport knows that both ends are its node's when the dialling side finds
// the listening side's token in its own table.
type transport struct {
	mu     sync.Mutex
	offers map[string]*offer // one per handshake in progress
}

// offer is where the dialling side leaves the listening side's end.
type offer struct{ end *link }

func (t *transport) Connect(_ context.Context, s plugins.Session) (plugins.Link, error) {
	if s.Dialer() {
		return t.join(s)
	}
	token, o := rand.Text(), &offer{}
	t.mu.Lock()
	t.offers[token] = o
	t.mu.Unlock()

	err := s.Send([]byte(token))
	if err == nil {
		_, err = recvNote(s)
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.offers, token)
	if err != nil {
		return nil, err
	}
	if o.end == nil {
		return nil, errOtherNode
	}
	return o.end, nil
}

func (t *transport) join(s plugins.Session) (plugins.Link, error) {
	token, err := recvNote(s)
	if err != nil {
		return nil, err
	}
	var end *link
	t.mu.Lock()
	if o := t.offers[string(token)]; o != nil && o.end == nil {
		end, o.end = newPair()
	}
	t.mu.Unlock()
	if end == nil {
		return nil, errOtherNode
	}
	if err := s.Send(nil); err != nil {
		return nil, err
	}
	return end, nil
}

func recvNote(s plugins.Session) ([]byte, error) {
	note, files, err := s.Recv()
	for _, f := range files {
		f.Close()
	}
	return note, err
}

func (t *transport) Close() error { return nil }
