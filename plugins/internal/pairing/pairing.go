// Package pairing gives the two sides of a handshake the two ends of a link that
// lives in one process. They know that they share a Table when the dialling side
// finds the listening side's token in it.
package pairing

import (
	"crypto/rand"
	"errors"
	"sync"

	"github.com/spindle-go/spindle/internal/local"
	"github.com/spindle-go/spindle/plugins"
)

// Table holds the handshakes in progress. The zero Table is ready to use.
type Table struct {
	mu     sync.Mutex
	offers map[string]*offer
}

// offer is where the dialling side leaves the listening side's end.
type offer struct{ end plugins.Link }

// Connect runs on both sides. One of them calls newPair. Both fail with apart if
// they do not share t.
func (t *Table) Connect(s plugins.Session, apart error, newPair func() (a, b plugins.Link)) (plugins.Link, error) {
	meet := t.invite
	if s.Dialer() {
		meet = func(s plugins.Session) (plugins.Link, error) { return t.join(s, newPair) }
	}
	switch end, err := meet(s); {
	case err != nil && end != nil:
		return nil, errors.Join(err, end.Close())
	case err == nil && end == nil:
		return nil, apart
	default:
		return end, err
	}
}

func (t *Table) invite(s plugins.Session) (plugins.Link, error) {
	token, o := rand.Text(), &offer{}
	t.mu.Lock()
	if t.offers == nil {
		t.offers = map[string]*offer{}
	}
	t.offers[token] = o
	t.mu.Unlock()

	err := s.Send([]byte(token))
	if err == nil {
		_, err = local.DropFiles(s.Recv())
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.offers, token)
	return o.end, err
}

func (t *Table) join(s plugins.Session, newPair func() (a, b plugins.Link)) (plugins.Link, error) {
	token, err := local.DropFiles(s.Recv())
	if err != nil {
		return nil, err
	}
	var end plugins.Link
	t.mu.Lock()
	if o := t.offers[string(token)]; o != nil && o.end == nil {
		end, o.end = newPair()
	}
	t.mu.Unlock()
	if end == nil {
		return nil, nil
	}
	return end, s.Send(nil)
}
