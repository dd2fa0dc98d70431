package engine

import (
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/combine"
	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/shared"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// ableLink is a script with hardware that completes one operation after each
// frame, and with files: each odd number is a block of 4 KiB.
type ableLink struct {
	scriptedLink
	posted, completed uint64
	rests             bool
}

func (l *ableLink) Recv() (*plugins.Frame, error) {
	if l.rests = !l.rests; l.rests {
		l.completed = min(l.completed+1, l.posted)
		return nil, nil
	}
	return l.scriptedLink.Recv()
}

type region struct{}

func (region) Token() []byte          { return []byte{1} }
func (region) Rights() plugins.Rights { return allRights }
func (region) Close() error           { return nil }

func (*ableLink) Limits() plugins.AccessLimits {
	return plugins.AccessLimits{MaxBytes: 2000, ReadFrom: 4}
}
func (*ableLink) Register([]byte, plugins.Rights) (plugins.Region, error) { return region{}, nil }
func (l *ableLink) Post(plugins.Operation) error                          { l.posted++; return nil }
func (l *ableLink) Completed() uint64                                     { return l.completed }
func (*ableLink) Halt()                                                   {}
func (*ableLink) SendFile(*os.File) (uint64, error)                       { return 1, nil }

func (*ableLink) RecvFile(id uint64) (*os.File, error) {
	if id%2 == 0 {
		return nil, os.ErrNotExist
	}
	b, err := shared.New(4<<10, true)
	if err != nil {
		return nil, err
	}
	f := b.File
	b.File = nil
	return f, b.Discard()
}

var testKey = windowKey{wire.KeyVersion}

// playAccess runs a script against a connection that has a window of 64 bytes with
// those rights and testKey, and operations of its own on handle 0. It returns the
// window's memory with a margin, too.
func playAccess(t *testing.T, rights plugins.Rights, deaf bool, script []plugins.Frame) (mem []byte, _ error) {
	mem = make([]byte, 128)
	return mem, play(t, &ableLink{scriptedLink: scriptedLink{frames: script, deaf: deaf}}, func(c *Conn) []*Request {
		c.Extend()
		w, err := c.e.Expose(mem[32:96], rights)
		require.NoError(t, err)
		c.e.lock()
		delete(c.e.windows, w.key)
		w.key, c.e.windows[testKey] = testKey, w
		c.e.mu.Unlock()

		remote := &RemoteWindow{c: c, key: testKey, attached: true, bounds: bounds{5000, allRights}}
		require.NoError(t, remote.takeHandle())
		return append(postBoth(c), remote.PostGet(0, make([]byte, 3)), remote.PostPut(0, make([]byte, 4500)), remote.PostAtomic(FetchAdd, 8, 1, 0, nil))
	})
}

func combining(r combine.Rule, off uint64, n int) plugins.Frame {
	return plugins.Frame{Header: plugins.Header{Op: wire.Op(wire.FetchCombine, wire.Flags(r.Pack()), 0), Arg: off}, Data: ones(n)}
}

func ones(n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = 1
	}
	return b
}

var (
	attach = frame(wire.Attach, 0, 0, testKey[:])
	sum    = combine.Rule{Op: combine.Sum, Type: combine.Uint64}
)

func TestAViolationOfWindowsLoansOrOffersEndsTheConnectionAndNamesTheCause(t *testing.T) {
	type frames = []plugins.Frame
	done := func(body []byte) plugins.Frame { return frame(wire.Outcome, 0, 0, body) }
	offer := func(n int) plugins.Frame { return frame(wire.Offer, 0, 7, append(wire.AppendLength(nil, n), 1)) }
	badKey := frame(wire.Outcome, 0, uint64(wire.BadKey), nil)
	for cause, script := range map[string]frames{
		"bytes in one piece":             {attach, frame(wire.Get, 0, 0, wire.AppendLength(nil, wire.MaxPiece+1))},
		"a malformed compare-and-swap":   {attach, frame(wire.CompareSwap, 0, 0, ones(8))},
		"unknown operation 9":            {attach, combining(combine.Rule{Op: 9}, 0, 8)},
		"12 bytes of values":             {attach, combining(sum, 0, 12)},
		"fetched 4 bytes, not 3":         {done(ones(4))},
		"the outcome of no operation":    {badKey, badKey, badKey, badKey, badKey},
		"description of 1 bytes":         {badKey, badKey, badKey, done(ones(1))},
		"has changed its size":           {badKey, badKey, badKey, done(wire.Attached{Size: 1}.Append(nil))},
		"revoked that was never":         {frame(wire.Revoke, 1, 0, nil)},
		"a buffer for loans out of turn": {frame(wire.Buffer, 0, wire.MaxBuffers, wire.AppendAnnounce(nil, 1, 4<<10))},
		"that is not mapped":             {frame(wire.Forget, 0, 0, nil)},
		"or is too short":                {frame(wire.Buffer, 0, 0, wire.AppendAnnounce(nil, 1, 4<<10)), frame(wire.Loaned, 0, 1, wire.AppendAnnounce(nil, 0, 4<<10+1))},
		"that was not offered":           {frame(wire.Mapped, 0, 0, nil)},
		"an answer to no offer":          {frame(wire.Fetched, 0, 0, nil)},
		"more than was pulled":           {announce(1, 7, 20), offer(11)},
		"an offer of 8 bytes":            {announce(1, 7, 20), frame(wire.Offer, 0, 7, wire.AppendLength(nil, 1))},
	} {
		t.Run(cause, func(t *testing.T) {
			_, err := playAccess(t, allRights, false, script)
			require.ErrorIs(t, err, errs.ErrPeerLost)
			require.ErrorContains(t, err, cause)
		})
	}
}

func TestTheOwnerChecksWhatAPeerShouldHaveCheckedItself(t *testing.T) {
	put := func(off uint64, n int) plugins.Frame { return frame(wire.Put, 0, off, ones(n)) }
	for rights, script := range map[plugins.Rights][]plugins.Frame{
		plugins.MayRead: {attach, put(0, 1), combining(sum, 0, 8), frame(wire.CompareSwap, 0, 0, append(make([]byte, 8), ones(8)...))},
		allRights: {
			put(0, 1), frame(wire.Attach, 0, 0, ones(wire.KeyBytes)), put(0, 1), attach,
			put(64, 1), put(1, 64), put(1<<63-1, 2), put(1<<64-1, 2), combining(sum, 4, 8), combining(sum, 64, 8),
			frame(wire.Detach, 0, 0, nil), put(0, 1),
		},
	} {
		mem, err := playAccess(t, rights, false, script)
		require.ErrorContains(t, err, "exited or aborted")
		require.Equal(t, make([]byte, len(mem)), mem)
	}
	mem, _ := playAccess(t, allRights, false, []plugins.Frame{attach, put(63, 1)})
	require.EqualValues(t, 1, mem[32+63], "the same script works within the bounds")
}

func TestAPeerThatOperatesOrOffersAndNeverReadsCannotGrowAQueue(t *testing.T) {
	gets := repeat(2*wire.MaxUnanswered, func(uint64) plugins.Frame { return frame(wire.Get, 0, 0, wire.AppendLength(nil, 1)) })
	_, err := playAccess(t, allRights, true, gets)
	require.ErrorIs(t, err, errNotReading)

	offers := repeat(2*wire.MaxOffers, func(uint64) plugins.Frame { return frame(wire.Offer, 0, 7, append(wire.AppendLength(nil, 1), 1)) })
	_, err = playAccess(t, allRights, true, append([]plugins.Frame{announce(1, 7, 20)}, offers...))
	require.ErrorContains(t, err, "an offer out of turn")
}

func TestAnEndThatLacksWhatThePeersHasRefusesAndGoesOn(t *testing.T) {
	link := &scriptedLink{frames: []plugins.Frame{
		frame(wire.Buffer, 0, 0, wire.AppendAnnounce(nil, 1, 4<<10)),
		announce(1, 7, 10), frame(wire.Offer, 0, 7, append(wire.AppendLength(nil, 10), 1)), frame(wire.Data, 0, 7, ones(10)),
		frame(wire.Ping, 0, 0, nil),
	}}
	var requests []*Request
	err := play(t, link, func(c *Conn) []*Request {
		c.Extend()
		requests = postBoth(c)
		return requests
	})
	require.ErrorContains(t, err, "exited or aborted")
	require.NoError(t, requests[0].err)
}

func TestAPeerOfAnEarlierReleaseGetsNoFrameThatItDoesNotKnow(t *testing.T) {
	link := &ableLink{scriptedLink: scriptedLink{frames: []plugins.Frame{frame(wire.Pull, 0, wire.FirstCount+1, wire.AppendLength(nil, 5000))}}}
	var attaching *Request
	err := play(t, link, func(c *Conn) []*Request {
		w := &RemoteWindow{c: c}
		require.NoError(t, w.takeHandle())
		attaching = w.newOp(wire.Attach, 0, w.key[:], nil).post()
		return postBoth(c)
	})
	require.ErrorContains(t, err, "exited or aborted")
	require.ErrorIs(t, attaching.err, errors.ErrUnsupported)
	require.Equal(t, wire.Data, link.lastBulk)
	require.Less(t, link.highest, wire.Attach)
}

// FuzzAccessFrames is FuzzFrames with all kinds, on a link that can do everything.
func FuzzAccessFrames(f *testing.F) {
	f.Add([]byte{19, 0, 0, 0, 21, 0, 8, 9, 22, 0, 1, 9, 24, 0x11, 8, 16, 26, 0, 0, 3, 26, 0, 0, 0, 26, 0, 0, 8, 26, 0, 2, 0, 27, 0, 0, 0})
	f.Add([]byte{2, 0, 1, 10, 32, 0, 1, 5, 32, 0, 1, 5, 3, 0, 1, 255, 33, 0, 0, 0, 13, 0, 0, 0, 33, 4, 0, 0, 14, 0, 0, 0})
	f.Add([]byte{28, 0, 0, 1, 30, 0, 1, 9, 30, 0, 2, 9, 31, 0, 0, 0, 16, 0, 0, 0})
	f.Fuzz(func(t *testing.T, script []byte) {
		var frames []plugins.Frame
		for ; len(script) >= 4; script = script[4:] {
			kind, arg, n := wire.Kind(script[0]%uint8(wire.Retired+1)), uint64(script[2]%80), int(script[3])
			data := ones(n)
			switch kind {
			case wire.Announce:
				data = wire.AppendAnnounce(nil, arg, n)
			case wire.Pull:
				arg, data = arg+wire.FirstCount, wire.AppendLength(nil, min(20*n, 5000))
			case wire.Attach:
				data = testKey[:]
			case wire.Get:
				data = wire.AppendLength(nil, n)
			case wire.Outcome:
				if arg > 0 && arg < 4 {
					arg, data = 0, wire.Attached{Size: 5000, Rights: uint8(allRights), Route: wire.Route(arg - 1), Detail: uint8(n), File: 1, Token: data}.Append(nil)
				}
			case wire.Buffer:
				data = wire.AppendAnnounce(nil, uint64(n), 4<<10)
			case wire.Loaned:
				data = wire.AppendAnnounce(nil, 0, n)
			case wire.Offer:
				data = append(wire.AppendLength(nil, n), 1)
			}
			frames = append(frames, plugins.Frame{Header: plugins.Header{Op: wire.Op(kind, wire.Flags(script[1]), 0), Arg: arg}, Data: data})
		}
		mem, err := playAccess(t, allRights, false, frames)
		if err != nil {
			require.ErrorIs(t, err, errs.ErrPeerLost)
		}
		require.Equal(t, make([]byte, 64), append(mem[:32:32], mem[96:]...), "memory around the window has changed")
	})
}
