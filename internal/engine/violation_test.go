package engine

import (
	"context"
	"encoding/binary"
	"io"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// scriptedLink is a peer that says what it is told to and then hangs up. It
// ignores what it is sent, or does not take it if deaf is set.
type scriptedLink struct {
	frames []plugins.Frame
	deaf   bool
	// The kinds of what it has been sent.
	highest, lastBulk wire.Kind
}

func (l *scriptedLink) Start(plugins.Waker) {}
func (l *scriptedLink) Flush() bool         { return true }
func (l *scriptedLink) Arm(bool) bool       { return false }
func (l *scriptedLink) Disarm()             {}
func (l *scriptedLink) Close() error        { return nil }

func (l *scriptedLink) Send(h plugins.Header, _ []byte) plugins.Result {
	l.highest = max(l.highest, wire.Kind(h.Op))
	if l.deaf {
		return plugins.Full
	}
	return plugins.Sent
}

func (l *scriptedLink) SendBulk(h plugins.Header, data []byte) int {
	l.lastBulk = wire.Kind(h.Op)
	return min(len(data), 1000)
}

func (l *scriptedLink) Recv() (*plugins.Frame, error) {
	if len(l.frames) == 0 {
		return nil, io.EOF
	}
	f := &l.frames[0]
	l.frames = l.frames[1:]
	return f, nil
}

type endings chan error

func (e endings) Ended(err error) { e <- err }
func (e endings) Drained()        {}
func (e endings) Wanted()         {}
func (e endings) Unlinked(error)  { e <- nil }

// play runs a connection against link, after prepare, and returns how it ended.
// Whatever the peer did, every request must end and the budget must be whole.
func play(t *testing.T, link plugins.Link, prepare func(*Conn) []*Request) error {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	o := Options{ConnBudget: 1 << 20, NodeBudget: 4 << 20, MaxAlloc: 1 << 20, ReplyQueue: 64 << 10, Logger: zerolog.Nop()}
	e, err := New(o)
	require.NoError(t, err)
	ended := make(endings, 1)
	c := e.NewConn(ConnOptions{Owner: ended, Peer: "script"})
	requests := prepare(c)
	c.Start(link, 1000)

	var cause error
	select {
	case cause = <-ended:
	case <-ctx.Done():
		t.Fatal("the connection has not ended")
	}
	require.NoError(t, e.Close(ctx))
	for _, r := range requests {
		require.True(t, r.finished.Load(), "a request outlived its connection")
	}
	require.Equal(t, newBudget(o.NodeBudget), e.budget)
	require.Empty(t, e.conns)
	require.Zero(t, e.announced.len+e.hungry.len+e.turns.wanted)
	return cause
}

func frame(k wire.Kind, space uint16, arg uint64, data []byte) plugins.Frame {
	return plugins.Frame{Header: plugins.Header{Op: wire.Op(k, 0, space), Arg: arg}, Data: data}
}

func announce(tag, id uint64, length int) plugins.Frame {
	return frame(wire.Announce, 0, tag, wire.AppendAnnounce(nil, id, length))
}

func repeat(n int, f func(i uint64) plugins.Frame) (frames []plugins.Frame) {
	for i := range uint64(n) {
		frames = append(frames, f(i))
	}
	return frames
}

// postBoth posts a receive for tag 1 and announces a message with id 1.
func postBoth(c *Conn) []*Request {
	l := c.Lane()
	return []*Request{l.space.PostRecv(l, Match{Tag: 1}, make([]byte, 10)), l.PostSend(1, make([]byte, 5000))}
}

func TestAViolationEndsTheConnectionAndNamesTheCause(t *testing.T) {
	type frames = []plugins.Frame
	beat, name := frame(wire.Heartbeat, 0, 0, nil), frame(wire.Space, 1, 0, []byte("a"))
	for cause, script := range map[string]frames{
		"unknown kind 99":                {frame(99, 0, 0, nil)},
		"space that was never named":     {frame(wire.Eager, 1, 0, nil)},
		"space number 2":                 {frame(wire.Space, 2, 0, []byte("a"))},
		"with a name of 256 bytes":       {frame(wire.Space, 1, 0, make([]byte, 256))},
		`space "" was named twice`:       {frame(wire.Space, 1, 0, nil)},
		"a message without credit":       {frame(wire.Eager, 0, 0, make([]byte, wire.ReserveBytes))},
		"an announcement without credit": repeat(1000, func(i uint64) plugins.Frame { return announce(2, i, 1<<30) }),
		"an announcement of 3 bytes":     {frame(wire.Announce, 0, 0, make([]byte, 3))},
		"the limit is 17179869184":       {announce(1, 1, wire.MaxMessage+1)},
		"two transfers with one id":      {announce(2, 7, 1<<30), announce(2, 7, 1<<30)},
		"transfer that was not pulled":   {announce(2, 7, 1<<30), frame(wire.Data, 0, 7, []byte{1})},
		"that is not in progress":        {frame(wire.Data, 0, 7, []byte{1})},
		"11 bytes came for a transfer":   {announce(1, 7, 20), frame(wire.Data, 0, 7, make([]byte, 11))},
		"an empty piece":                 {announce(1, 7, 20), frame(wire.Data, 0, 7, nil)},
		"withdrawn after it had begun":   {announce(1, 7, 20), frame(wire.Data, 0, 7, []byte{1}), frame(wire.Withdraw, 0, 7, nil)},
		"5001 bytes were pulled":         {beat, frame(wire.Pull, 0, wire.FirstCount+1, wire.AppendLength(nil, 5001))},
		"never announced":                {frame(wire.Pull, 0, wire.FirstCount+2, wire.AppendLength(nil, 1))},
		"more credit than any frame":     {frame(wire.Need, 0, 1<<63, nil)},
		"credit that was never lent":     {frame(wire.Refund, 0, 1<<63, nil)},
		"absurd credit":                  repeat(300, func(uint64) plugins.Frame { return frame(wire.Credit, 0, 1<<32-1, nil) }),
		"a ping that was not sent":       {frame(wire.Pong, 0, 0, nil)},
		"a step of closing out of turn":  {frame(wire.FinAck, 0, 0, nil)},
		"a message after the last":       {frame(wire.Closing, 0, 0, nil), frame(wire.Fin, 0, 1, nil), frame(wire.Eager, 0, 0, nil)},
		"after the last":                 {frame(wire.Closing, 0, 0, nil), frame(wire.Fin, 0, 1, nil), frame(wire.Need, 0, 1<<18, nil)},
		"exited or aborted":              {beat},
		"the default space was retired":  {frame(wire.Retire, 0, 0, nil)},
		"that was not retired":           {frame(wire.Retired, 0, 0, nil)},
		"never named":                    {frame(wire.Retired, 1, 0, nil)},
		"was never named":                {name, frame(wire.Retire, 1, 0, nil), frame(wire.Retire, 1, 0, nil)},
		"a frame for a space":            {name, frame(wire.Eager, 1, 0, nil), frame(wire.Retire, 1, 0, nil), frame(wire.Eager, 1, 0, nil)},
		"space number 1":                 {name, frame(wire.Eager, 1, 0, nil), frame(wire.Retire, 1, 0, nil), frame(wire.Space, 1, 0, []byte("b"))},
	} {
		t.Run(cause, func(t *testing.T) {
			err := play(t, &scriptedLink{frames: script}, postBoth)
			require.ErrorIs(t, err, errs.ErrPeerLost)
			require.NotErrorIs(t, err, io.EOF)
			require.ErrorContains(t, err, cause)
		})
	}
}

func TestAPeerThatAsksAndNeverReadsCannotGrowAQueue(t *testing.T) {
	pings := repeat(2*maxAnswers, func(i uint64) plugins.Frame { return frame(wire.Ping, 0, i, nil) })
	require.ErrorIs(t, play(t, &scriptedLink{frames: pings, deaf: true}, postBoth), errNotReading)
}

// FuzzFrames reads four bytes as one frame, with small numbers so that frames
// refer to each other.
func FuzzFrames(f *testing.F) {
	f.Add([]byte{1, 0, 1, 5, 2, 0, 1, 9, 4, 0, 1, 9, 13, 0, 0, 0, 14, 0, 0, 0, 15, 0, 0, 0})
	f.Add([]byte{6, 1, 0, 3, 1, 1, 2, 200, 2, 1, 2, 250, 5, 0, 2, 0, 8, 1, 3, 0, 3, 0, 1, 70})
	f.Add([]byte{2, 0, 3, 255, 1, 0, 3, 4, 2, 0, 2, 100, 4, 0, 2, 100, 11, 0, 1, 0, 9, 0, 3, 0})
	f.Fuzz(func(t *testing.T, script []byte) {
		link := &scriptedLink{}
		for ; len(script) >= 4; script = script[4:] {
			kind, arg, n := wire.Kind(script[0]%16), uint64(script[2]%8), int(script[3])
			if n > 240 {
				n <<= n - 238
			}
			data := make([]byte, min(n, plugins.MaxFrame))
			switch kind {
			case wire.Announce:
				data = wire.AppendAnnounce(nil, arg, n)
			case wire.Pull:
				arg += wire.FirstCount
				data = binary.LittleEndian.AppendUint64(nil, uint64(n))
			}
			op := wire.Op(kind, wire.Flags(script[0]>>4), uint16(script[1]%3))
			link.frames = append(link.frames, plugins.Frame{Header: plugins.Header{Op: op, Arg: arg}, Data: data})
		}
		err := play(t, link, func(c *Conn) []*Request {
			s := c.Lane().space
			s.Handle(Match{Tag: 3}, func(l *Lane, tag uint64, data []byte) { _ = l.Reply(tag, data) })
			return append(postBoth(c), s.PostRecv(nil, Match{Tag: 2}, make([]byte, 100)), s.PostRecv(c.Lane(), Match{Tag: 4, Ignore: 1}, nil))
		})
		if err != nil {
			require.ErrorIs(t, err, errs.ErrPeerLost)
		}
	})
}
