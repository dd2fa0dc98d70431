package security

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

// relay stands between a dialler and a listener, and records both directions.
type relay struct {
	net.Listener
	// spoil makes it flip a bit in the next bytes towards the listener.
	spoil atomic.Bool

	mu      sync.Mutex
	seen    [2][]byte
	sockets []net.Conn
}

const preambleBytes = 16

// newRelay shows each preamble to edit, if that is set.
func newRelay(t *testing.T, target string, edit func(fromDialler bool, preamble []byte)) *relay {
	listener, err := net.Listen("tcp", loopback)
	require.NoError(t, err)
	r := &relay{Listener: listener}
	var accepting, copying sync.WaitGroup
	accepting.Go(func() {
		for near, err := r.Accept(); err == nil; near, err = r.Accept() {
			far, err := net.Dial("tcp", target)
			if err != nil {
				near.Close()
				continue
			}
			r.mu.Lock()
			r.sockets = append(r.sockets, near, far)
			r.mu.Unlock()
			copying.Go(func() { r.forward(0, near, far, edit) })
			copying.Go(func() { r.forward(1, far, near, edit) })
		}
	})
	t.Cleanup(func() {
		r.Close()
		accepting.Wait()
		r.cut()
		copying.Wait()
	})
	return r
}

func (r *relay) forward(way int, from, to net.Conn, edit func(bool, []byte)) {
	defer func() { _ = to.(*net.TCPConn).CloseWrite() }() // it may be closed already
	buf := make([]byte, 64<<10)
	n, err := io.ReadFull(from, buf[:preambleBytes])
	if edit != nil {
		edit(way == 0, buf)
	}
	for ; err == nil; n, err = from.Read(buf) {
		if way == 0 && r.spoil.Swap(false) {
			buf[n-1] ^= 1
		}
		r.mu.Lock()
		r.seen[way] = append(r.seen[way], buf[:n]...)
		r.mu.Unlock()
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}

func (r *relay) cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, sock := range r.sockets {
		sock.Close()
	}
}

func (r *relay) saw(text string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return bytes.Contains(r.seen[0], []byte(text)) || bytes.Contains(r.seen[1], []byte(text))
}

// Without protection the relay sees everything, which shows that it looks.
func TestARecordingProxySeesNoPlaintext(t *testing.T) {
	const name, text = "a node's own name", "a confidential payload."
	for kind, config := range map[string]spindle.Config{
		"neither": {}, "key": {Key: key}, "certificates": {TLS: newAuthority(t).config("a")},
	} {
		t.Run(kind, func(t *testing.T) {
			config.Name, config.Plugins, config.Reconnect = name, []string{"tcp"}, patience
			l := open(t, config).listen(loopback)
			r := newRelay(t, l.Addr(), nil)
			a, b := open(t, config).connect(r.Addr().String(), l)
			talk := func() {
				for _, repeats := range []int{1, 1000, 50000} {
					pass(t, a, b, bytes.Repeat([]byte(text), repeats))
					pass(t, b, a, bytes.Repeat([]byte(text), repeats))
				}
			}
			talk()
			require.NoError(t, a.Suspend(within(t)))
			require.NoError(t, a.Resume(within(t)))
			talk()
			r.cut()
			talk()
			assert.Positive(t, a.Reconnects())
			require.NoError(t, a.Close())
			assert.Equal(t, kind == "neither", r.saw(text))
			assert.Equal(t, kind == "neither", r.saw(name))
			assert.False(t, r.saw(key))
		})
	}
}

func TestAChangedBitEndsTheConnectionAndDeliversNothing(t *testing.T) {
	config := spindle.Config{Key: key, Plugins: []string{"tcp"}}
	l := open(t, config).listen(loopback)
	r := newRelay(t, l.Addr(), nil)
	a, b := open(t, config).connect(r.Addr().String(), l)
	pass(t, a, b, []byte("before"))
	r.spoil.Store(true)
	_ = a.Send(within(t), 1, []byte("after")) // a heartbeat may have ended the connection already
	_, err := b.RecvMessage(within(t), spindle.AnyTag)
	require.ErrorIs(t, err, spindle.ErrPeerLost)
	require.ErrorContains(t, err, "decrypt")
}

func TestAChangedPreambleGainsNothing(t *testing.T) {
	const highestVersion, flags = 10, 12
	for name, c := range map[string]struct {
		diallersKey string
		edit        func(fromDialler bool, preamble []byte)
	}{
		"the demand for a key is removed": {key, func(_ bool, p []byte) { p[flags] = 0 }},
		"the versions are changed":        {key, func(_ bool, p []byte) { p[highestVersion] = 9 }},
		"each side hears its own mode": {"", func(fromDialler bool, p []byte) {
			if p[flags] = 0; fromDialler {
				p[flags] = 1
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			const serverName = "the listener's name"
			server := open(t, spindle.Config{Key: key, Name: serverName})
			var events atomic.Int32
			server.Subscribe(func(spindle.Event) { events.Add(1) })
			r := newRelay(t, server.listen(loopback).Addr(), c.edit)
			_, err := open(t, spindle.Config{Key: c.diallersKey}).Dial(within(t), r.Addr().String())
			require.Error(t, err)
			if c.diallersKey != "" {
				assert.ErrorIs(t, err, spindle.ErrUnauthorized)
			}
			assert.Len(t, server.warnings(), 1)
			assert.Zero(t, events.Load())
			assert.False(t, r.saw(serverName))
		})
	}
}
