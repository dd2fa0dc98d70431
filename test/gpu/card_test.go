package gpu

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/device/standin"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/test/internal/card"
	"github.com/spindle-go/spindle/test/internal/harness"
)

// playOnCard gives each side a node of its own, in one process.
func playOnCard(t *testing.T, c *card.Plugin, main, peer func(*side)) {
	sc := scene{Only: []string{"self"}, Unconnected: true}
	sc.Config.Instances = []plugins.Plugin{c.Named("self")}
	playOnStandIn(t, sc, func(s *side) {
		l, err := s.Node.Listen(harness.Loopback)
		require.NoError(s, err)
		harness.Tell(s.Line, "address", l.Addr())
		s.Conn, err = l.Accept(s.Ctx)
		require.NoError(s, err)
		main(s)
		assert.Zero(s, c.Counts().Faults)
	}, func(s *side) {
		var err error
		s.Node = s.Open(harness.PeerName(0))
		s.Conn, err = s.Node.Dial(s.Ctx, harness.Hear[string](s.Line, "address"))
		require.NoError(s, err)
		peer(s)
	})
}

func TestACardMovesWhatItCanReachAndTheRestIsStaged(t *testing.T) {
	const n = 2*mib + 1<<16
	able := card.Options{Device: standin.Bytes}
	for name, c := range map[string]struct {
		options card.Options
		spoil   func(*card.Plugin)
		// What the receiver of three messages copies, one of which goes to the host.
		staged int
	}{
		"able":            {able, func(*card.Plugin) {}, 0},
		"host only":       {card.Options{}, func(*card.Plugin) {}, 2 * n},
		"Register midway": {able, func(c *card.Plugin) { c.FailRegister(2) }, 2*n - 2*chunk},
		"Post midway":     {able, func(c *card.Plugin) { c.FailPost(2) }, 2*n - 2*chunk},
	} {
		t.Run(name, func(t *testing.T) {
			hardware := card.New(c.options)
			c.spoil(hardware)
			playOnCard(t, hardware, func(s *side) {
				s.recvDevice(1, n)
				s.recvDevice(2, n)
				host := make([]byte, n)
				r := s.Conn.PostRecv(tagged(3), host)
				s.Signal("posted")
				require.NoError(s, s.outcome(r))
				require.NoError(s, harness.Check(host, 3))
				s.requireCopies(copies{toDevice: c.staged})

				s.offer(s.Node.ExposeDevice(s.alloc(0, windowBytes), readWrite))
				if s.recv(4, 0); c.staged == 0 {
					s.requireCopies(copies{})
				}
			}, func(s *side) {
				s.Await("posted")
				s.sendDevice(1, n)
				s.Await("posted")
				s.send(2, n)
				s.Await("posted")
				s.sendDevice(3, n)
				s.requireCopies(copies{toHost: c.staged})

				if s.exchange(s.attach(), n); c.staged == 0 {
					s.requireCopies(copies{})
				}
				s.send(4, 0)
			})
		})
	}
}
