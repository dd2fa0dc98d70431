package verbs

import (
	"encoding/binary"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/verbs/internal/ibv"
)

// cardless returns a link whose ring the test writes. It has no queue pair, so
// a call into C panics.
func cardless() *link {
	mem := make([]byte, inboxBytes)
	return &link{in: inbox{ring: mem[:ringBytes], word: markIn(mem)}}
}

func TestPollingAnIdleRingMakesNoCallIntoC(t *testing.T) {
	l := cardless()
	putHeader(l.in.ring, plugins.Header{Op: 7}, 0)
	l.in.word.Store(mark{units: 1, bells: 1}.word())
	f, err := l.Recv()
	require.NoError(t, err)
	require.Equal(t, uint32(7), f.Op)
	for range 1000 {
		f, err = l.Recv()
		require.NoError(t, err)
		require.Nil(t, f)
	}
}

func TestAHalfWrittenMarkIsNeverTakenForAnother(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		before := mark{units: uint16(random.Uint32()), bells: uint8(random.Uint32())}
		after := mark{before.units + uint16(random.IntN(ringBytes/headerBytes)), before.bells + 1, random.IntN(8) == 0}
		for placed := range 256 {
			var mask uint64
			for i := range wordBytes {
				mask |= uint64(placed>>i&1) * 0xff << (8 * i)
			}
			if m, whole := parseMark(before.word()&^mask | after.word()&mask); whole && m != before && m != after {
				t.Fatalf("bytes of %v and %v make %v", before, after, m)
			}
		}
		m, whole := parseMark(after.word())
		require.True(t, whole)
		require.Equal(t, after, m)
	}
}

func TestAPeerThatBreaksTheFormatEndsTheLink(t *testing.T) {
	for want, c := range map[string]struct {
		size  int
		units uint16
	}{
		"beyond its credit":       {0, ringBytes/headerBytes + 1},
		"a frame of 262145 bytes": {plugins.MaxFrame + 1, 1},
	} {
		l := cardless()
		putHeader(l.in.ring, plugins.Header{}, c.size)
		l.in.word.Store(mark{units: c.units}.word())
		for range 2 {
			f, err := l.Recv()
			require.Nil(t, f)
			require.ErrorContains(t, err, want)
		}
	}
}

func TestAFrameThatTheFarewellCutsShortIsNotDelivered(t *testing.T) {
	l := cardless()
	putHeader(l.in.ring, plugins.Header{}, 100)
	l.in.word.Store(mark{units: 2, last: true}.word())
	f, err := l.Recv()
	require.Nil(t, f)
	require.ErrorIs(t, err, io.EOF)
}

// Each 8 bytes of the input are a length to put at the reader's place, and a
// distance by which the mark moves.
func FuzzNothingInTheRingLeadsOutOfIt(f *testing.F) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 50 {
		var seed []byte
		for range 200 {
			seed = binary.LittleEndian.AppendUint32(seed, random.Uint32N(1<<random.IntN(19)))
			seed = binary.LittleEndian.AppendUint32(seed, random.Uint32N(1<<random.IntN(12)))
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		in := &cardless().in
		for ; len(script) >= 8 && in.err == nil; script = script[8:] {
			copy(in.ring[in.tail%ringBytes:], script[:4])
			in.word.Store(mark{units: in.mark.units + binary.LittleEndian.Uint16(script[4:])}.word())
			in.look()
			for frame := in.next(); frame != nil; frame = in.next() {
				if len(frame.Data) > plugins.MaxFrame {
					t.Fatalf("a frame of %d bytes", len(frame.Data))
				}
			}
			require.LessOrEqual(t, in.tail, in.head)
			in.credited = in.tail
		}
	})
}

func TestAnOfferOrTokenOfAnotherVersionIsRefusedByName(t *testing.T) {
	good := offer{Version: version, QP: 17, ReadsOut: 1, ReadsIn: 1, Inbox: ibv.Remote{Addr: 1 << 40, Key: 9}}
	got, err := parseOffer(good.encode())
	require.NoError(t, err)
	require.Equal(t, good, got)
	_, err = parseOffer([]byte{version + 1})
	require.ErrorContains(t, err, "version 2")
	good.QP = 1
	_, err = parseOffer(good.encode())
	require.ErrorContains(t, err, "malformed")

	b := token{}.encode()
	b[0]++
	_, err = parseToken(b)
	require.ErrorContains(t, err, "version")
}
