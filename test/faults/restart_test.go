package faults

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

// restarted is the index, and so the name, of both lives of a peer.
const restarted = 1

// life tells a process which it is, and where to listen or dial.
type life struct {
	Addr  string
	First bool
}

func spawnLife(s *side, l life) *harness.Peer {
	p := s.Spawn(restarted)
	harness.Tell(p.Line, "life", l)
	return p
}

// talkUntilKilled is the end of a first life.
func talkUntilKilled(s *side, c *spindle.Conn) {
	st := newStream(s, c)
	st.start(gentle)
	streams{st}.awaitFirstMessages()
	s.Signal("talking")
	s.AwaitKill()
}

func TestARestartedListenerIsLostAndNeverSpliced(t *testing.T) {
	// A proxy keeps a TCP port ours between the two lives.
	together(t, map[string]bool{"TCP": true, "Unix socket": false}, func(t *testing.T, proxied bool) {
		scene{Config: spindle.Config{Reconnect: forever}, Tune: hush, Apart: true, Unconnected: true}.Run(t, func(s *side) {
			c := newCutter(s, "")
			defer c.close()
			addr := "unix:" + filepath.Join(os.TempDir(), "socket")
			place := addr
			if proxied {
				addr, place = c.addr(), harness.Loopback
			}
			first := spawnLife(s, life{place, true})
			c.retarget(harness.Hear[string](first.Line, "address"))
			old := newStream(s, dial(s, addr))
			old.start(gentle)
			first.Await("talking")
			c.retarget("")
			first.Kill()
			if proxied {
				s.Until("a redial", func() bool { return c.counts().refused > 0 })
			}
			require.NoError(s, old.conn.Err(), "Reconnect is waited out")

			second := spawnLife(s, life{place, false})
			c.retarget(harness.Hear[string](second.Line, "address"))
			old.awaitLoss()
			require.Zero(s, old.conn.Reconnects())
			fresh := newStream(s, dial(s, addr))
			fresh.exchange(4 * burst)
			second.Finish()
			s.Logf("ErrPeerLost after %v; a new connection then carried %v", old, fresh)
		}, func(s *side) {
			if s.Index != restarted {
				return
			}
			l := harness.Hear[life](s.Line, "life")
			listener := listen(s, l.Addr)
			harness.Tell(s.Line, "address", listener.Addr())
			c := accept(s, listener)
			if l.First {
				talkUntilKilled(s, c)
			}
			newStream(s, c).exchange(4 * burst)
			_, err := s.Node.TryProbe(spindle.AnyTag)
			require.ErrorIs(s, err, spindle.ErrWouldBlock, "a message for the first life")
		})
	})
}

func TestARestartedDiallerIsANewConnection(t *testing.T) {
	scene{Config: spindle.Config{Reconnect: shortTimeout}, Tune: hush, Apart: true, Unconnected: true, Quiet: true}.Run(t, func(s *side) {
		listener := listen(s, harness.Loopback)
		first, second := spawnLife(s, life{listener.Addr(), true}), s.Spawn(restarted)
		old := newStream(s, accept(s, listener))
		old.start(gentle)
		first.Await("talking")
		first.Kill()

		harness.Tell(second.Line, "life", life{listener.Addr(), false})
		fresh := newStream(s, accept(s, listener))
		require.NotSame(s, old.conn, fresh.conn)
		fresh.exchange(4 * burst)
		old.awaitLoss()
		require.Zero(s, old.conn.Reconnects())
		second.Finish()
		s.Logf("ErrPeerLost after %v; the new connection carried %v", old, fresh)
	}, func(s *side) {
		if s.Index != restarted {
			return
		}
		l := harness.Hear[life](s.Line, "life")
		c := dial(s, l.Addr)
		if l.First {
			talkUntilKilled(s, c)
		}
		newStream(s, c).exchange(4 * burst)
	})
}
