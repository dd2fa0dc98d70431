package datagram

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/spindle-go/spindle/plugins"
)

// Transport is a plugins.Transport whose links share one port. It opens that for
// the first of them, and another only if the port has failed.
type Transport struct {
	open func() (Port, error)

	mu      sync.Mutex
	current *endpoint
	failed  []*endpoint // kept until their links are closed
}

// NewTransport returns a transport that gets its port from open.
func NewTransport(open func() (Port, error)) *Transport { return &Transport{open: open} }

// Connect agrees on the smaller MTU, and returns a link once a datagram of that
// size has reached the peer and been answered.
func (t *Transport) Connect(ctx context.Context, s plugins.Session) (plugins.Link, error) {
	l, err := t.newLink()
	if err != nil {
		return nil, err
	}
	if err := l.connect(ctx, s); err != nil {
		l.abandon()
		return nil, err
	}
	return l, nil
}

func (t *Transport) newLink() (*link, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current != nil {
		if works, _ := t.current.state(); !works {
			t.failed, t.current = append(t.failed, t.current), nil
		}
	}
	t.failed = slices.DeleteFunc(t.failed, func(e *endpoint) bool {
		_, used := e.state()
		if !used {
			_ = e.close() // its links have reported the failure
		}
		return !used
	})
	if t.current == nil {
		port, err := t.open()
		if err != nil {
			return nil, err
		}
		t.current = newEndpoint(port)
	}
	return t.current.newLink(), nil
}

// Close waits, for a bounded time, until the peers have all that the closed links
// had taken. It leaves no goroutine.
func (t *Transport) Close() (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range append(t.failed, t.current) {
		if e != nil {
			err = errors.Join(err, e.close())
		}
	}
	t.failed, t.current = nil, nil
	return err
}
