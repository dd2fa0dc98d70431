package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	errHungUp = errors.New("the other side has ended")
	errFailed = errors.New("the test has failed")
)

const (
	stepAddress = "harness: address"
	stepEnd     = "harness: end"
)

// stage is what the sides in one process share.
type stage struct {
	t      *testing.T
	scene  Scene
	plugin Plugin
	ctx    context.Context
	cancel context.CancelCauseFunc
	log    logBuffer
}

// play runs one process of a scene.
func play(t *testing.T, sc Scene, plugin Plugin, role string, main, peer func(*Side)) {
	// Most scenes need less than this, and so save the collections of a heap that starts
	// from nothing. Its pages are never touched.
	defer runtime.KeepAlive(make([]byte, 8<<20))
	st := &stage{t: t, scene: sc, plugin: plugin}
	st.ctx, st.cancel = context.WithCancelCause(context.Background())
	defer st.cancel(nil)
	parent, err := parentPipe(st.hungUp)
	require.NoError(t, err)
	if parent != nil {
		defer parent.close()
	}
	defer st.watch()()

	if role == mainRole {
		st.playMain(main, peer)
	} else {
		index, err := strconv.Atoi(role)
		require.NoError(t, err, roleVariable)
		s := st.newPeerSide(index, parent)
		st.checked(s, func() {
			s.Node = s.Open(s.name)
			s.playPeer(peer)
		})
	}
	if parent != nil && !t.Failed() {
		require.NoError(t, parent.send(note{Step: stepDone}))
	}
}

func (st *stage) hungUp() { st.cancel(errHungUp) }

// watch ends the scene at its limit, and the process if that does not help.
func (st *stage) watch() (stop func()) {
	stopped := make(chan struct{})
	complain := func(why string) {
		fmt.Fprintf(os.Stderr, "%s: %s\n", os.Getenv(roleVariable), why)
		_ = pprof.Lookup("goroutine").WriteTo(os.Stderr, 1) // nowhere else to report to
	}
	go func() {
		select {
		case <-stopped:
			return
		case <-st.ctx.Done():
		case <-time.After(st.scene.limit()):
			complain("the scene has passed its limit of " + st.scene.limit().String())
			st.t.Fail()
			st.cancel(context.DeadlineExceeded)
		}
		select {
		case <-stopped:
		case <-time.After(2 * grace):
			complain("still blocked after the scene has ended")
			os.Exit(1)
		}
	}()
	return func() { close(stopped) }
}

// checked runs body, which opens s.Node, closes every node, and looks for leaks.
func (st *stage) checked(s *Side, body func()) {
	before, err := takeInventory()
	require.NoError(st.t, err)
	s.run(body)
	s.run(s.closeNodes)
	if st.ctx.Err() != nil {
		st.t.Fail()
	} else if !st.t.Failed() {
		assert.NoError(s, before.leaks(), "left behind by Node.Close")
	}
}

func (st *stage) newPeerSide(index int, p *pipe) *Side {
	s := st.newSide(PeerName(index))
	s.Index = index
	s.Line = &Line{s, p}
	return s
}

func (st *stage) playMain(main, peer func(*Side)) {
	s := st.newSide(MainName)
	var guests []*Side
	defer s.dismissPeers()
	for i := range max(st.scene.Peers, 1) {
		p := &Peer{Line: &Line{side: s}}
		if st.plugin.OneNode {
			ours, theirs, err := pipeEnds()
			require.NoError(st.t, err)
			p.pipe = newPipe(ours, func() {})
			guest := st.newPeerSide(i, newPipe(theirs, func() {}))
			defer guest.pipe.close()
			guests = append(guests, guest)
		} else {
			var err error
			p.process, err = st.scene.startProcess(st.t.Name(), strconv.Itoa(i), os.Environ(), os.Stderr, st.hungUp)
			require.NoError(st.t, err)
			p.pipe = p.process.pipe
		}
		s.Peers = append(s.Peers, p)
	}
	s.Line = s.Peers[0].Line

	st.checked(s, func() {
		s.Node = s.Open(s.name)
		var playing sync.WaitGroup
		defer playing.Wait()
		for _, guest := range guests {
			guest.Node = s.Node
			playing.Go(func() {
				guest.run(func() { guest.playPeer(peer) })
				guest.run(guest.closeNodes)
			})
		}
		defer s.killSpawned()
		if !st.scene.Unconnected {
			s.connectPeers()
		}
		main(s)
		s.Wait()
		s.endScene()
	})
}

func (s *Side) connectPeers() {
	var err error
	s.Listener, err = s.Node.Listen(cmp.Or(s.stage.scene.Listen, Loopback))
	require.NoError(s, err)
	for i, p := range s.Peers {
		addr := s.Listener.Addr()
		if i == 0 && s.stage.scene.Proxy {
			s.Proxy, err = NewProxy(addr)
			require.NoError(s, err)
			addr = s.Proxy.Addr()
		}
		Tell(p.Line, stepAddress, addr)
		p.Conn = s.accept()
	}
	s.Conn = s.Peers[0].Conn
	s.Sync("harness: connected")
}

func (s *Side) playPeer(peer func(*Side)) {
	if !s.stage.scene.Unconnected {
		s.addr = Hear[string](s.Line, stepAddress)
		s.Conn = s.Connect()
		s.Sync("harness: connected")
	}
	peer(s)
	s.Wait()
	Tell(s.Line, stepEnd, s.Conn != nil && s.Conn.Err() == nil)
	s.unharmed = Hear[bool](s.Line, stepEnd)
}

// endScene keeps every node open until all sides are done, and tells them
// whether all their connections are still open, so that closing must succeed.
func (s *Side) endScene() {
	unharmed := true
	for _, p := range s.Peers {
		if p.stopped {
			p.Kill()
		}
		unharmed = !p.killed && Hear[bool](p.Line, stepEnd) && unharmed && p.Conn != nil && p.Conn.Err() == nil
	}
	for _, p := range s.livePeers() {
		p.pipe.over.Store(true)
	}
	for _, p := range s.livePeers() {
		Tell(p.Line, stepEnd, unharmed)
	}
	s.unharmed = unharmed
}

func (s *Side) closeNodes() {
	for _, node := range s.nodes {
		if err := node.Shutdown(s.Ctx); s.unharmed {
			assert.NoError(s, err, "closing a node whose peers are well")
		}
	}
	if s.Proxy != nil {
		s.Proxy.Close()
	}
}

func (s *Side) dismissPeers() {
	for i, p := range s.Peers {
		if s.stage.t.Failed() {
			p.pipe.out.Close()
		}
		if p.stopped {
			p.killed = true
			p.process.kill()
		}
		if p.process != nil && !p.killed {
			if err := p.process.finish(3 * grace); err != nil {
				s.Errorf("%s: %v", PeerName(i), err)
			}
		}
		p.pipe.close()
	}
}
