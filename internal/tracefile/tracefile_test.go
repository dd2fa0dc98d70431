package tracefile

import (
	"bytes"
	"encoding/hex"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func readAll(file []byte) (events []Event, err error) {
	r, err := NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, err
	}
	err = r.Read(func(Note) {}, func(ev *Event) { events = append(events, *ev) })
	return events, err
}

func TestEventsComeBackAsTheyWere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var e Encoder
		var want []Event
		now := int64(0)
		for range rapid.IntRange(0, 20).Draw(t, "count") {
			value := func(limit uint64) uint64 { return rapid.Uint64Max(limit).Draw(t, "value") }
			now += int64(value(1 << 40))
			ev := Event{
				Kind: Kind(value(15)), Op: uint8(value(7)), Failed: value(1) == 1, Time: now, Peer: value(2), Space: value(1), Len: value(16 << 30),
				Request: value(math.MaxUint64), Message: value(math.MaxUint64), Seq: value(math.MaxUint64), Tag: value(math.MaxUint64), Aux: value(math.MaxUint64),
			}
			if ev.Kind.hasText() {
				ev.Text = rapid.StringN(0, -1, maxTextBytes).Draw(t, "text")
			}
			before := e.Len()
			e.Add(&ev)
			require.LessOrEqual(t, e.Len()-before, MaxEventBytes)
			ev.Peer, ev.Space = 10*ev.Peer, 7*ev.Space
			want = append(want, ev)
		}
		got, err := readAll(e.AppendBlock(AppendStart(nil, Node{ID: "a"}), now, []uint64{10, 20}, []uint64{7}))
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}

func TestVersion1KeepsItsBytes(t *testing.T) {
	var e Encoder
	e.Add(&Event{Kind: Begin, Op: 2, Time: 300, Request: 2, Space: 1})
	e.Add(&Event{Kind: Custom, Failed: true, Time: 301, Space: 1, Text: "hi"})
	block := e.AppendBlock(nil, 5, nil, []uint64{9})
	require.Equal(t, "4511000000", hex.EncodeToString(block[:5]))
	require.Equal(t, "05"+"00"+"0109"+"2111ac020402"+"8c010103026869", hex.EncodeToString(block[headBytes:]))
	require.Equal(t, "spindle trace\n\x01\x00N", string(AppendStart(nil, Node{})[:preambleBytes+1]))
}

func TestAReaderSkipsWhatLaterReleasesAddAndRefusesAnotherVersion(t *testing.T) {
	var e Encoder
	e.Add(&Event{Kind: Custom})
	file := appendBlock(AppendStart(nil, Node{ID: "a"}), 'Z', []byte("news"))
	file = e.AppendBlock(appendBlock(file, noteBlock, []byte(`{"weather":1}`)), 0, nil, nil)
	events, err := readAll(file)
	require.NoError(t, err)
	require.Len(t, events, 1)

	file[len(magic)]++
	_, err = readAll(file)
	require.ErrorContains(t, err, "version 2, and this release reads 1")
}
