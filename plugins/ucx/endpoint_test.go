//go:build cgo && linux && (amd64 || arm64)

package ucx

import (
	"bytes"
	"crypto/rand"
	"errors"
	"math"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/internal/bridge"
	"github.com/spindle-go/spindle/plugins/ucx/internal/ucp"
)

const (
	patience  = 30 * time.Second
	readWrite = plugins.MayRead | plugins.MayWrite
)

// pair is two endpoints without a bridge, which would stop most bad requests itself.
type pair struct {
	*testing.T
	a, b *endpoint
	pins runtime.Pinner
}

func newPair(t *testing.T, v variant) *pair {
	needLibrary(t)
	p := &pair{T: t}
	t.Cleanup(p.pins.Unpin)
	p.a, p.b = p.endpoint(v), p.endpoint(v)
	ways := [][2]*endpoint{{p.a, p.b}, {p.b, p.a}}
	for _, way := range ways {
		address, err := way[1].Address()
		require.NoError(t, err)
		require.NoError(t, way[0].Connect(address))
	}
	for _, way := range ways {
		require.NotEqual(t, plugins.Full, way[0].Send([]byte("hello"), nil))
		event, err := p.next(way[1], way[0])
		require.NoError(t, err)
		require.Equal(t, "hello", string(event.Data))
	}
	return p
}

func (p *pair) endpoint(v variant) *endpoint {
	opened, err := v.open()
	require.NoError(p, err)
	p.Cleanup(func() { assert.NoError(p, opened.Close()) })
	e, err := opened.(*transport).newEndpoint(v.options["devices"])
	require.NoError(p, err)
	p.Cleanup(func() { assert.NoError(p, e.Close()) })
	return e
}

// next returns e's next event or failure, and meanwhile keeps the other going.
func (p *pair) next(e, other *endpoint) (bridge.Event, error) {
	for end := time.Now().Add(patience); time.Now().Before(end); runtime.Gosched() {
		if event, err := e.Poll(); event.Kind != bridge.None || err != nil {
			return event, err
		}
		_, _ = other.Poll() // its failure shows as e's, or as silence
	}
	require.FailNow(p, "nothing has happened")
	return bridge.Event{}, nil
}

func (p *pair) noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.Read(b) // never fails
	p.pins.Pin(&b[0])
	return b
}

func (p *pair) register(mem []byte, rights plugins.Rights) plugins.Region {
	region, err := p.b.Register(mem, rights)
	require.NoError(p, err)
	return region
}

func TestPutsGetsAndRequestsKeepTheirOrder(t *testing.T) {
	direct := overTCP
	direct.anyLanes = true
	for name, v := range map[string]variant{"requests": sharedMemory, "puts and gets": direct} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, v)
			require.Equal(t, v.anyLanes, p.a.goesDirect())
			mem := p.noise(100_000)
			region := p.register(mem, readWrite|plugins.MayAtomic)
			long, short, old, seen := p.noise(len(mem)), p.noise(maxInline), p.noise(wordBytes), p.noise(len(mem))
			script := []plugins.Operation{
				{Kind: plugins.Write, Local: long}, {Kind: plugins.Write, Local: short, Offset: 8},
				{Kind: plugins.FetchAdd, Local: old, Offset: 8, Operand: 1}, {Kind: plugins.Read, Local: seen},
			}
			for posted, done := 0, 0; done < len(script); done++ {
				for ; posted < len(script); posted++ {
					script[posted].Token = region.Token()
					err := p.a.Post(posted, script[posted])
					if errors.Is(err, plugins.ErrBusy) {
						break
					}
					require.NoError(t, err)
				}
				event, err := p.next(p.a, p.b)
				require.NoError(t, err)
				require.Equal(t, bridge.Done, event.Kind)
			}
			want := slices.Clone(long)
			copy(want[8:], short)
			le.PutUint64(want[8:], le.Uint64(short)+1)
			assert.Equal(t, short[:wordBytes], old)
			assert.True(t, bytes.Equal(want, mem), "the region")
			assert.True(t, bytes.Equal(want, seen), "what was read")
			assert.NoError(t, region.Close())
		})
	}
}

func TestTheOwnerRefusesWhatARegionDoesNotAllow(t *testing.T) {
	const size, open, readOnly, closed = 64, 1, 2, 3
	for name, n := range map[string]note{
		"a closed region":      {kind: plugins.Write, region: closed, operand: 8},
		"no right":             {kind: plugins.Write, region: readOnly, operand: 8},
		"past the end":         {kind: plugins.Write, region: open, operand: 8, offset: size - 7},
		"an offset that wraps": {kind: plugins.Write, region: open, operand: 8, offset: math.MaxUint64 - 3},
		"too long a read":      {kind: plugins.Read, region: open, operand: size + 1},
		"too few bytes":        {kind: plugins.Write, region: open, operand: 9},
		"a crooked word":       {kind: plugins.FetchAdd, region: open, operand: 1, offset: 1},
		"an unknown kind":      {kind: 77, region: open, operand: 8},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, sharedMemory)
			all := p.noise(3 * size)
			want, mem := slices.Clone(all), all[size:2*size]
			p.register(mem, readWrite|plugins.MayAtomic)
			p.register(mem, plugins.MayRead)
			require.NoError(t, p.register(mem, readWrite).Close())

			p.a.initiator.operations[0].awaits = awaitsAnswer
			p.a.tell(n, p.noise(8))
			p.a.tell(note{kind: plugins.Write, id: 1, number: 1, region: open, operand: 8}, p.noise(8))
			_, err := p.next(p.a, p.b)
			assert.ErrorIs(t, err, errRefused)
			assert.Equal(t, want, all, "neither it nor the sound request after it has an effect")
		})
	}
}

func TestABadNoteBreaksTheEndpoint(t *testing.T) {
	encode := func(n note) []byte { return n.put(new([noteHead]byte)) }
	for want, message := range map[string][]byte{
		"a note of 3 bytes":          {1, 2, 3},
		"a note about operation 200": encode(note{kind: plugins.Read, id: 200}),
		"request 500 is not due":     encode(note{kind: plugins.Read, number: 500}),
		"an answer to no request":    encode(note{kind: noteDone}),
	} {
		p := newPair(t, sharedMemory)
		p.a.worker.Send(ucp.Note, message, nil)
		_, err := p.next(p.b, p.a)
		assert.ErrorContains(t, err, want)
	}
}

func TestAReadFailsIfItsRegionClosesMidway(t *testing.T) {
	p := newPair(t, sharedMemory)
	region := p.register(p.noise(1<<20), plugins.MayRead)
	require.NoError(t, p.a.Post(0, plugins.Operation{Kind: plugins.Read, Token: region.Token(), Local: p.noise(1 << 20)}))
	_, err := p.b.Poll()
	require.NoError(t, err)
	require.ErrorContains(t, region.Close(), "in the middle")
	for range 1000 {
		event, _ := p.a.Poll() // it may or may not learn of the end
		require.Equal(t, bridge.None, event.Kind)
	}
}

func TestAnotherVersionIsDeclined(t *testing.T) {
	assert.ErrorContains(t, new(endpoint).Connect([]byte{version + 1}), "speaks version 2")
	assert.ErrorContains(t, new(endpoint).Connect(nil), "too short")
}

func TestLanesAreRecognised(t *testing.T) {
	shared, tcp := newPair(t, sharedMemory).a.lanes(), newPair(t, overTCP).a.lanes()
	require.NotEmpty(t, tcp)
	assert.True(t, slices.ContainsFunc(shared, lane.sharedMemory))
	assert.False(t, slices.ContainsFunc(tcp, lane.sharedMemory))
	assert.False(t, cardChecksKeys(shared) || cardChecksKeys(tcp))
}
