package datagramtest

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
)

// patience is how long something that must happen is waited for.
const patience = time.Minute

// Open opens p until the test ends.
func Open(t testing.TB, p plugins.Plugin) plugins.Transport {
	transport, err := p.Open(plugins.Env{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, transport.Close()) })
	return transport
}

// session has only what the datagram transport calls.
type session struct {
	plugins.Session
	in, out chan []byte
}

func (s session) Send(note []byte, _ ...*os.File) error {
	s.out <- note
	return nil
}

func (s session) Recv() ([]byte, []*os.File, error) {
	note, ok := <-s.in
	if !ok {
		return nil, nil, errors.New("the peer has given up")
	}
	return note, nil, nil
}

// End is a started link that is closed when the test ends, and its Waker.
type End struct {
	plugins.Link
	plugins.Waker // for the methods that are never called
	woken         chan struct{}
}

// Connect runs a handshake between two transports.
func Connect(t testing.TB, a, b plugins.Transport) (_, _ *End, err error) {
	const notes = 2
	ways := [2]chan []byte{make(chan []byte, notes), make(chan []byte, notes)}
	var ends [2]*End
	results := make(chan error)
	for i, transport := range []plugins.Transport{a, b} {
		go func() {
			defer close(ways[i])
			link, err := transport.Connect(context.Background(), session{in: ways[1-i], out: ways[i]})
			if err == nil {
				ends[i] = &End{Link: link, woken: make(chan struct{}, 1)}
				link.Start(ends[i])
				t.Cleanup(func() { assert.NoError(t, link.Close()) })
			}
			results <- err
		}()
	}
	err = errors.Join(<-results, <-results)
	return ends[0], ends[1], err
}

// MustConnect is Connect for transports that have no reason to decline.
func MustConnect(t testing.TB, a, b plugins.Transport) (*End, *End) {
	x, y, err := Connect(t, a, b)
	require.NoError(t, err)
	return x, y
}

// Wake ends Sleep.
func (e *End) Wake() {
	select {
	case e.woken <- struct{}{}:
	default:
	}
}

// Sleep arms the link, and returns when it may have work.
func (e *End) Sleep(room bool) error {
	if !e.Arm(room) {
		return nil
	}
	defer e.Disarm()
	select {
	case <-e.woken:
		return nil
	case <-time.After(patience):
		return errors.New("an armed link was not woken")
	}
}
