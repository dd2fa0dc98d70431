package ring

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
)

// The conformance suite covers honest use, through the shm and self plugins.
// These tests cover a party that is not honest.

func pair() (segment []byte, a, b *Duplex) {
	segment, a, b = make([]byte, SegmentBytes), &Duplex{}, &Duplex{}
	Format(segment)
	a.Init(segment, true, func() {})
	b.Init(segment, false, func() {})
	return segment, a, b
}

func TestAnImpossibleLengthIsAFinalError(t *testing.T) {
	_, a, b := pair()
	a.Send(plugins.Header{}, nil)
	a.w.records.header(firstPos).opLen = (plugins.MaxFrame + 1) << 32
	for range 2 {
		frame, err := b.Recv()
		require.Nil(t, frame)
		require.ErrorContains(t, err, "claims 262145 bytes")
	}
}

func TestAnImpossiblePositionBreaksTheLink(t *testing.T) {
	_, a, _ := pair()
	a.w.control.read.Store(1 << 40)
	sent := 0
	for sent <= ringBytes/line && a.Send(plugins.Header{}, nil) == plugins.Sent {
		sent++
	}
	require.Equal(t, ringBytes/line, sent)
	_, err := a.Recv()
	require.ErrorIs(t, err, errPosition)
}

func TestAPayloadThatHoldsOldRecordsIsNotTakenForOne(t *testing.T) {
	_, a, b := pair()
	for i := range 4 * ringBytes / 1000 {
		// The ring's own content is the likeliest thing to look like a record.
		payload := bytes.Clone(a.w.records[headerBytes:][:1000+i%200])
		require.Equal(t, plugins.Sent, a.Send(plugins.Header{Arg: uint64(i)}, payload))
		frame, err := b.Recv()
		require.NoError(t, err)
		require.Equal(t, plugins.Frame{Header: plugins.Header{Arg: uint64(i)}, Data: payload}, *frame)
		frame, _ = b.Recv()
		require.Nil(t, frame)
	}
}

func FuzzAScribbledSegmentStaysInBounds(f *testing.F) {
	for seed := range uint64(8) {
		f.Add(seed)
	}
	payload := make([]byte, plugins.MaxFrame)
	f.Fuzz(func(t *testing.T, seed uint64) {
		rng := rand.New(rand.NewPCG(seed, 0))
		_, a, b := pair()
		number := func() uint64 { return rng.Uint64() >> rng.UintN(64) }
		for range 2000 {
			switch rng.IntN(8) {
			case 0:
				b.w.control.read.Store(b.w.pos - number()%(2*ringBytes))
				b.w.control.bulkRead.Store(b.w.bulkPos - number()%(2*bulkBytes))
			case 1:
				b.Send(plugins.Header{}, payload[:number()%plugins.MaxFrame])
			case 2:
				b.Arm(true)
			default:
				*a.w.records.header(b.r.pos) = header{stamp: b.r.key + b.r.pos, opLen: number() % (2 * plugins.MaxFrame) << 32}
			}
			if frame, _ := b.Recv(); frame != nil {
				require.LessOrEqual(t, len(frame.Data), plugins.MaxFrame)
				copy(payload, frame.Data)
			}
		}
	})
}
