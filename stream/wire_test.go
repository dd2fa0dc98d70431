package stream

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

func FuzzDecodersAcceptOnlyWhatEncodersMake(f *testing.F) {
	f.Add(uint64(openedHere.tag(kindOpen)), encodeOpen(maxChunkBytes))
	f.Add(uint64(streamID(2).tag(kindCredit)), appendCredit(nil, 1))
	f.Add(uint64(0), refusedBacklog.encode())
	f.Add(^uint64(0), []byte{})
	f.Fuzz(func(t *testing.T, tag uint64, body []byte) {
		k, id := parseTag(spindle.Tag(tag))
		assert.EqualValues(t, tag, id.incoming(k).Tag)
		if chunk, why := parseOpen(body); why == admitted {
			assert.Equal(t, body, encodeOpen(chunk))
			assert.True(t, minChunkBytes <= chunk && chunk <= maxChunkBytes)
		}
		if n, ok := parseCredit(body); ok {
			assert.Equal(t, body, appendCredit(nil, n))
			assert.True(t, 0 < n && n <= maxWindowBytes)
		}
		assert.Error(t, parseRefusal(body))
	})
}

func TestAnotherVersionOrAMalformedOpenIsRefused(t *testing.T) {
	r := newRig(t, spindle.Config{})
	conn, err := r.client.Dial(t.Context(), r.addr)
	require.NoError(t, err)
	lane := r.client.Space(mainSpace).On(conn)
	for body, want := range map[string]refusal{"\x02anything": refusedVersion, "": refusedMalformed, string(encodeOpen(1)): refusedMalformed} {
		require.NoError(t, lane.Send(t.Context(), openedHere.tag(kindOpen), []byte(body)))
		m, err := lane.RecvMessage(t.Context(), openedHere.incoming(kindRefuse))
		require.NoError(t, err)
		assert.Equal(t, want.encode(), m.Data)
	}
	assert.ErrorContains(t, parseRefusal([]byte{2, 1}), "version 2")
}

func TestAViolationEndsOnlyItsStream(t *testing.T) {
	r := newRig(t, spindle.Config{})
	goodA, goodB := r.pair(t)
	violations := map[string]struct {
		kind         kind
		size, repeat int
	}{
		"an oversized message": {kindData, goodA.chunk + 1, 1},
		"an empty message":     {kindData, 0, 1},
		"an unknown kind":      {7, 1, 1},
		"more than the window": {kindData, goodA.chunk, firstWindowBytes/goodA.chunk + 1},
	}
	for name, v := range violations {
		a, b := r.pair(t)
		for range v.repeat {
			require.NoError(t, a.session.lane.Send(t.Context(), a.id.tag(v.kind), make([]byte, v.size)))
		}
		require.NoError(t, a.Carrier().Flush(t.Context()))
		b.session.sweep()
		_, err := io.Copy(io.Discard, b)
		assert.ErrorIs(t, err, errProtocol, name)
		pass(t, goodA, goodB, name)
	}

	for _, body := range [][]byte{{1}, make([]byte, 9), appendCredit(nil, maxWindowBytes+1)} {
		a, b := r.pair(t)
		_, wrote := blockedCalls(t, b)
		require.NoError(t, a.session.lane.Send(t.Context(), a.id.tag(kindCredit), body))
		assert.ErrorIs(t, <-wrote, errProtocol)
	}
	pass(t, goodB, goodA, "unharmed")
}
