package onesided

// Where a test is played, and the windows that it is played with.

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/internal/testkit"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/test/internal/card"
	"github.com/spindle-go/spindle/test/internal/harness"
)

type side struct {
	*harness.Side
	card *card.Plugin // nil unless the scene is played on one
}

// overlap lets scenes on a card run side by side, since starting a process takes one
// core only. On a slow machine that would use up the second that Window.Close waits.
func overlap(t *testing.T) {
	if testkit.Scale == 1 {
		t.Parallel()
	}
}

// playOnPlugins plays a scene on the harness's plugins.
func playOnPlugins(t *testing.T, sc scene, main, peer func(*side)) {
	sc.Run(t, func(s *harness.Side) { main(&side{Side: s}) }, func(s *harness.Side) { peer(&side{Side: s}) })
}

// play plays it on a card as well, unless it needs a process for each side.
func play(t *testing.T, sc scene, main, peer func(*side)) {
	if !sc.Apart {
		t.Run(card.Name, func(t *testing.T) { playOnCard(t, sc, card.Options{Atomics: true}, main, peer) })
	}
	playOnPlugins(t, sc, main, peer)
}

// playRoughly is play for a scene in which a link may break.
func playRoughly(t *testing.T, sc scene, main, peer func(*side)) {
	t.Run(card.Name, func(t *testing.T) { playRoughlyOnCard(t, sc, card.Options{Atomics: true}, main, peer) })
	playOnPlugins(t, sc, main, peer)
}

// standIn puts a card in the place of the one plugin whose sides the harness
// keeps in one process.
type standIn struct{ *card.Plugin }

const oneProcess = "self"

func (p standIn) Info() plugins.Info {
	info := p.Plugin.Info()
	info.Name = oneProcess
	return info
}

// playOnCard gives each side a node of its own. No Region may be left, and no
// operation may have met a closed one.
func playOnCard(t *testing.T, sc scene, o card.Options, main, peer func(*side)) {
	assert.Zero(t, playRoughlyOnCard(t, sc, o, main, peer).Faults, "operations that broke a link")
}

// playRoughlyOnCard is for a scene in which a link may break.
func playRoughlyOnCard(t *testing.T, sc scene, o card.Options, main, peer func(*side)) card.Counts {
	overlap(t)
	o.Seed = *seed
	c := card.New(o)
	sc.Only, sc.Unconnected, sc.Config.Instances = []string{oneProcess}, true, []plugins.Plugin{standIn{c}}
	sc.Run(t, func(h *harness.Side) {
		s := &side{h, c}
		s.admitPeers()
		main(s)
	}, func(h *harness.Side) {
		s := &side{h, c}
		s.Node = s.Open(harness.PeerName(s.Index))
		s.Conn = s.dial(s.Node)
		peer(s)
	})
	assert.Zero(t, c.Counts().Live, "Regions that were left open")
	return c.Counts()
}

// admitPeers connects the peers of a scene that is Unconnected. Each dials.
func (s *side) admitPeers() {
	s.Listener = must(s.Node.Listen(harness.Loopback))(s)
	for _, p := range s.Peers {
		p.Conn = s.admit(p.Line)
	}
	s.Conn = s.Peers[0].Conn
}

func (s *side) admit(l *harness.Line) *spindle.Conn {
	harness.Tell(l, "address", s.Listener.Addr())
	return must(s.Listener.Accept(s.Ctx))(s)
}

func (s *side) dial(from *spindle.Node) *spindle.Conn {
	return must(from.Dial(s.Ctx, harness.Hear[string](s.Line, "address")))(s)
}

// kind is a way to make a window.
type kind string

const (
	exposed   kind = "Expose"
	allocated kind = "Alloc"
)

var kinds = []kind{exposed, allocated}

func (s *side) open(k kind, size int, a spindle.Access) *window {
	if k == allocated {
		return must(s.Node.Alloc(size, a))(s)
	}
	return must(s.Node.Expose(make([]byte, size), a))(s)
}

// offer sends w's key to every peer, or to the main side.
func (s *side) offer(w *window) *window {
	if !s.IsMain() {
		require.NoError(s, s.Conn.Send(s.Ctx, tagKey, w.Key()))
	}
	for _, p := range s.Peers {
		require.NoError(s, p.Conn.Send(s.Ctx, tagKey, w.Key()))
	}
	return w
}

func (s *side) key() []byte { return must(s.Conn.RecvMessage(s.Ctx, tagged(tagKey)))(s).Data }

func (s *side) attach() *remote { return must(s.Conn.Attach(s.Ctx, s.key()))(s) }

// offerBoth and attachBoth are for a scene that can be played only once.
func (s *side) offerBoth(size int) []*window {
	return []*window{s.offer(s.open(exposed, size, everything)), s.offer(s.open(allocated, size, everything))}
}

func (s *side) attachBoth() []*remote { return []*remote{s.attach(), s.attach()} }

// direct says whether windows of that kind should bypass their owner's process.
func (s *side) direct(k kind) bool {
	return s.card != nil || s.Plugin.Registers() || s.Plugin.Name == "shm" && k == allocated
}

// eachKind makes a role that is played once for each kind of window.
func eachKind(role func(*side, kind)) func(*side) {
	return func(s *side) {
		for _, k := range kinds {
			if s.IsMain() {
				s.Logf("a window from %s", k)
			}
			role(s, k)
		}
	}
}

// owning and using are a pair of roles, for a window of each kind with all rights.
// It stays open until both have returned.
func owning(size int, role func(*side, *window)) func(*side) {
	return eachKind(func(s *side, k kind) {
		w := s.offer(s.open(k, size, everything))
		role(s, w)
		s.hear()
		require.NoError(s, w.Close())
	})
}

func using(role func(*side, *remote)) func(*side) {
	return eachKind(func(s *side, _ kind) {
		w := s.attach()
		role(s, w)
		require.NoError(s, w.Close())
		s.tell()
	})
}

// expectContent has the owner, who calls checkContent, compare its memory with want.
func (s *side) expectContent(want []byte) {
	require.NoError(s, s.Conn.Send(s.Ctx, tagContent, want))
	s.hear()
}

func checkContent(s *side, w *window) {
	want := must(s.Conn.RecvMessage(s.Ctx, tagged(tagContent)))(s).Data
	s.requireSame(want, w.Bytes(), "the window, as its owner sees it")
	s.tell()
}

func (s *side) word(w *window, off int64) uint64 { return must(w.Word(off))(s).Load() }
