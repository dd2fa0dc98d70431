package engine

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

func TestAPeerWithoutTheFeatureGetsNoRetireAndKeepsTheLimit(t *testing.T) {
	c, link, _ := muted(t)
	for i := 1; i < wire.MaxSpaces; i++ {
		s := c.e.Space(strconv.Itoa(i))
		require.NoError(t, s.On(c).Send(t.Context(), 0, nil))
		s.Close()
	}
	require.ErrorContains(t, c.e.Space("one more").On(c).Send(t.Context(), 0, nil), "limit of 1024 spaces")
	c.e.lock()
	defer c.e.mu.Unlock()
	require.NotContains(t, link.sent, wire.Retire)
}

func TestClosedSpacesAreForgottenEvenIfUsedOnAnEndedConnection(t *testing.T) {
	c, _, _ := muted(t)
	c.Abort(errs.ErrClosed)
	for i := range 2 * maxClosedSpaces {
		s := c.e.Space(strconv.Itoa(i))
		s.On(c)
		s.Close()
	}
	c.e.lock()
	defer c.e.mu.Unlock()
	require.LessOrEqual(t, len(c.e.spaces), maxClosedSpaces+1)
}

func TestCreditThatIsRetiredGoesToAMessageThatWaitsForBudget(t *testing.T) {
	c, link, _ := muted(t)
	c.e.lock()
	defer c.e.unlock()
	accept := func(f plugins.Frame) { c.accept(&f, false) }
	accept(frame(wire.Space, 1, 0, []byte("a")))
	accept(frame(wire.Need, 1, plugins.MaxFrame, nil))
	accept(announce(1, 1, c.main.room()+100_000))
	c.e.pullDue(c.e.now() + pullDelay)
	c.transmit()
	require.NotContains(t, link.sent, wire.Pull)
	accept(frame(wire.Retire, 1, 0, nil))
	c.transmit()
	require.Contains(t, link.sent, wire.Pull)
}

// FuzzRetiring reads three bytes as one frame about a few spaces. A message with tag 3
// makes this side close its space, after an answer.
func FuzzRetiring(f *testing.F) {
	f.Add([]byte{0, 1, 0, 1, 1, 1, 2, 1, 2, 3, 1, 0, 1, 0, 3, 4, 1, 0, 0, 1, 2, 1, 1, 3, 3, 1, 0})
	f.Add([]byte{0, 1, 1, 2, 1, 1, 1, 1, 3, 5, 2, 9, 4, 2, 0, 3, 1, 0, 7, 0, 1, 0, 1, 1, 6, 1, 7, 8, 0, 1})
	kinds := []wire.Kind{wire.Space, wire.Eager, wire.Announce, wire.Retire, wire.Retired, wire.Credit, wire.Need, wire.Withdraw, wire.Data, wire.Refund, wire.Closing, wire.Fin}
	f.Fuzz(func(t *testing.T, script []byte) {
		link := &scriptedLink{}
		for ; len(script) >= 3; script = script[3:] {
			kind, n := kinds[int(script[0])%len(kinds)], script[2]
			arg, data := uint64(n%4), []byte{'a' + n%4}
			switch kind {
			case wire.Announce:
				data = wire.AppendAnnounce(nil, arg, 1+int(n/4)<<15)
			case wire.Need, wire.Refund:
				arg = uint64(n) << 10
			}
			link.frames = append(link.frames, frame(kind, uint16(script[1]%4), arg, data))
		}
		err := play(t, link, func(c *Conn) (requests []*Request) {
			c.AllowRetiring()
			for _, name := range []string{"a", "b", "c"} {
				s := c.e.Space(name)
				s.Handle(Match{Tag: 3}, func(l *Lane, tag uint64, data []byte) {
					_ = l.Reply(tag, data)
					s.Close()
				})
				requests = append(requests, s.On(c).PostSend(1, make([]byte, 5000)), s.PostRecv(s.On(c), Match{Tag: 2}, nil))
			}
			c.e.Space("a").Close()
			return requests
		})
		if err != nil {
			require.ErrorIs(t, err, errs.ErrPeerLost)
		}
	})
}
