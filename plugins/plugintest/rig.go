package plugintest

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/secure"
	"github.com/spindle-go/spindle/plugins"
)

// patience is how long something that must happen is waited for.
const patience = 20 * time.Second

// rig is two nodes that have opened the plugin: the dialler, then the listener.
type rig struct {
	testing.TB
	patience   time.Duration // with a link
	transports [2]plugins.Transport
	names      [2]string
	listener   net.Listener
	security   *secure.Config // nil unless the socket is to be encrypted
}

func newRig(t testing.TB, p plugins.Plugin, o Options) *rig {
	r := &rig{TB: t, patience: patience, names: [2]string{"dialler", "listener"}}
	r.transports[0] = r.open(p)
	if o.SameNode {
		r.transports[1], r.names[1] = r.transports[0], r.names[0]
	} else {
		r.transports[1] = r.open(p)
	}
	if o.Encrypted {
		var err error
		r.security, err = secure.New(rand.Text(), nil)
		require.NoError(r, err)
	}
	r.listen(o.Network)
	return r
}

func (r *rig) open(p plugins.Plugin) plugins.Transport {
	transport, err := p.Open(plugins.Env{Logger: zerolog.Nop(), Chosen: true})
	require.NoError(r, err, "Open")
	r.Cleanup(func() { assert.NoError(r, transport.Close(), "Transport.Close") })
	return transport
}

func (r *rig) listen(network string) {
	var addr string
	switch network {
	case "tcp":
		addr = "127.0.0.1:0"
	case "tcp6":
		addr = "[::1]:0"
	case "unix":
		// TempDir has the test's name in it, which is too long for a socket.
		dir, err := os.MkdirTemp("", "plugintest")
		require.NoError(r, err)
		r.Cleanup(func() { assert.NoError(r, os.RemoveAll(dir)) })
		addr = filepath.Join(dir, "s")
	default:
		r.Fatalf("Options.Network is %q: want tcp, tcp6 or unix", network)
	}
	var err error
	r.listener, err = net.Listen(network, addr)
	require.NoError(r, err)
	r.Cleanup(func() { r.listener.Close() })
}

// side is one node's part in a handshake.
type side struct {
	session
	transport plugins.Transport
	link      plugins.Link
	err       error
}

// meet opens a handshake's socket.
func (r *rig) meet() (sides [2]*side) {
	addr := r.listener.Addr()
	dial := func() (net.Conn, error) { return net.Dial(addr.Network(), addr.String()) }
	for i, open := range []func() (net.Conn, error){dial, r.listener.Accept} {
		conn, err := open()
		require.NoError(r, err)
		r.Cleanup(func() { conn.Close() })
		sides[i] = &side{session: session{conn: conn, dialer: i == 0, peer: r.names[1-i]}, transport: r.transports[i]}
	}
	if r.security != nil {
		r.together(func() error { return sides[0].encrypt(r.security) }, func() error { return sides[1].encrypt(r.security) })
	}
	return sides
}

func (s *side) encrypt(security *secure.Config) error {
	conn, err := security.Handshake(s.conn, s.dialer, "", "plugintest")
	if err != nil {
		return errors.Join(err, s.conn.Close())
	}
	s.conn = conn
	return nil
}

// connect runs this side's Connect, and then the end of the handshake. The
// context ends when it returns: a link must not depend on it.
func (s *side) connect(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = s.conn.SetDeadline(time.Unix(1, 0)) })()
	link, err := s.transport.Connect(ctx, &s.session)
	if err == nil {
		s.link = link
	}
	s.err = errors.Join(err, s.finish())
}

// discard closes the link, if there is one, without starting it.
func (r *rig) discard(sides ...*side) {
	for _, s := range sides {
		if s.link != nil {
			assert.NoError(r, s.link.Close(), "Close without Start")
		} else {
			assert.Error(r, s.err, "Connect returned neither a link nor an error")
		}
	}
}

// connectAll runs the sides' Connect at once, and waits for them all.
func (r *rig) connectAll(ctx context.Context, sides ...*side) {
	var group sync.WaitGroup
	for _, s := range sides {
		group.Go(func() { s.connect(ctx) })
	}
	done := make(chan struct{})
	go func() {
		group.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(2 * patience):
		r.Fatal("Connect has not returned, long after its context ended")
	}
}

// mustConnect is connectAll for sides that have no reason to decline.
func (r *rig) mustConnect(sides ...*side) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	r.connectAll(ctx, sides...)
	for _, s := range sides {
		if s.err != nil || s.link == nil {
			r.discard(sides...)
			r.Fatalf("Connect gave no link (dialler: %t): %v", s.dialer, s.err)
		}
	}
}

// agree returns two sides whose links are the caller's to close.
func (r *rig) agree() [2]*side {
	sides := r.meet()
	r.mustConnect(sides[:]...)
	return sides
}

// unstarted returns two ends that are closed when the test ends.
func (r *rig) unstarted() (a, b *end) {
	sides := r.agree()
	return r.adopt(sides[0]), r.adopt(sides[1])
}

// started is unstarted, followed by Start.
func (r *rig) started() (a, b *end) {
	a, b = r.unstarted()
	a.start()
	b.start()
	return a, b
}

// eachWay runs check on a connection from the dialler, then on one to it.
func (r *rig) eachWay(check func(from, to *end)) {
	check(r.started())
	a, b := r.started()
	check(b, a)
}

// together runs the jobs at once. Each must give up by itself.
func (r *rig) together(jobs ...func() error) {
	r.Helper()
	errs := make([]error, len(jobs))
	var group sync.WaitGroup
	for i, job := range jobs {
		group.Go(func() { errs[i] = job() })
	}
	group.Wait()
	require.NoError(r, errors.Join(errs...))
}
