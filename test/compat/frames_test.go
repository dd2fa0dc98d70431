package compat

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/wire"
)

// A sample is a frame as package wire makes it. Many kinds need shared memory, RDMA or a
// fault, and so are in no recorded connection. Names are in the fixtures, and never change.
type sample struct {
	name    string
	kind    wire.Kind
	flags   wire.Flags
	space   uint16
	arg     uint64
	payload []byte
}

type recordedFrame struct {
	Name    string `json:"name"`
	Op      uint32 `json:"op"`
	Arg     uint64 `json:"arg,string"`
	Payload []byte `json:"payload,omitempty"`
}

const (
	sampleTag    = 0x0102030405060708
	sampleID     = uint64(wire.FirstCount)
	sampleLength = 5 << 30
)

var (
	sampleToken    = []byte("token")
	sampleAttached = wire.Attached{Size: sampleLength, Rights: 7, Route: wire.ByHardware, Detail: 3, File: 9, Token: sampleToken}
	sampleShared   = wire.Shared{Offset: 512, Length: sampleLength, Domain: "domain", Handle: sampleToken}
)

func words(values ...uint64) (b []byte) {
	for _, v := range values {
		b = binary.LittleEndian.AppendUint64(b, v)
	}
	return b
}

var samples = []sample{
	{"Eager", wire.Eager, 0, 1023, sampleTag, []byte("hello")},
	{"Announce", wire.Announce, wire.Sync, 1, sampleTag, wire.AppendAnnounce(nil, sampleID, sampleLength)},
	{"Announce, pushed", wire.Announce, wire.Pushed, 1, sampleTag, wire.AppendAnnounce(nil, sampleID, 100)},
	{"Pull", wire.Pull, wire.Refused, 0, sampleID, wire.AppendLength(nil, sampleLength)},
	{"Data", wire.Data, 0, 0, sampleID, []byte("piece")},
	{"Withdraw", wire.Withdraw, 0, 0, sampleID, nil},
	{"Space", wire.Space, 0, 1, 0, []byte("orders")},
	{"Credit", wire.Credit, wire.Answer, 1, wire.Grant(70000, 3), nil},
	{"Credit, recalling", wire.Credit, wire.Recall, 1, 0, nil},
	{"Credit, inviting", wire.Credit, wire.Invite, 1, 0, nil},
	{"Need", wire.Need, 0, 1, 1000 + wire.MessageCharge, nil},
	{"Refund", wire.Refund, 0, 1, wire.ReserveBytes, nil},
	{"Heartbeat", wire.Heartbeat, 0, 0, 0, nil},
	{"Ping", wire.Ping, 0, 0, sampleID, nil},
	{"Pong", wire.Pong, 0, 0, sampleID, nil},
	{"Closing", wire.Closing, 0, 0, 0, nil},
	{"Fin", wire.Fin, 0, 0, 12, nil},
	{"FinAck", wire.FinAck, 0, 0, 0, nil},
	{"Pause", wire.Pause, wire.Renewed, 0, 0, nil},
	{"Ack", wire.Ack, 0, 0, sampleID, nil},
	{"Bye", wire.Bye, 0, 0, 0, nil},
	{"Attach", wire.Attach, 0, 2, 0, append([]byte{wire.KeyVersion}, make([]byte, wire.KeyBytes-1)...)},
	{"Detach", wire.Detach, 0, 2, 0, nil},
	{"Put", wire.Put, 0, 2, 64, []byte("bytes")},
	{"Get", wire.Get, 0, 2, 64, wire.AppendLength(nil, wire.MaxPiece)},
	{"Combine", wire.Combine, 0x11, 2, 64, words(1, 2)},
	{"FetchCombine", wire.FetchCombine, 0x71, 2, 64, words(3)},
	{"CompareSwap", wire.CompareSwap, 0, 2, 64, words(3, 4)},
	{"Outcome", wire.Outcome, 0, 2, uint64(wire.Done), sampleAttached.Append(nil)},
	{"Outcome, refusing", wire.Outcome, 0, 2, uint64(wire.ConnClosing), nil},
	{"Revoke", wire.Revoke, 0, 2, 0, nil},
	{"Buffer", wire.Buffer, 0, 0, 255, words(9, 1<<20)},
	{"Mapped", wire.Mapped, wire.Refused, 0, 255, nil},
	{"Loaned", wire.Loaned, 0, 1, sampleTag, words(255, 4096)},
	{"Forget", wire.Forget, 0, 0, 255, nil},
	{"Offer", wire.Offer, 0, 0, sampleID, append(wire.AppendLength(nil, 1<<20), sampleToken...)},
	{"Fetched", wire.Fetched, wire.Refused, 0, 0, nil},
	{"Retire", wire.Retire, 0, 1, 0, nil},
	{"Retired", wire.Retired, 0, 1, 0, nil},
	{"Pull, to a device", wire.Pull, wire.ToDevice, 0, sampleID, wire.AppendLength(nil, sampleLength)},
	{"Share", wire.Share, 0, 0, sampleID, sampleShared.Append(nil)},
	{"Copied", wire.Copied, wire.Refused, 0, sampleID, nil},
	{"Conclude", wire.Conclude, wire.Refused, 0, sampleID, nil},
}

func (s sample) encode() recordedFrame {
	return recordedFrame{s.name, wire.Op(s.kind, s.flags, s.space), s.arg, s.payload}
}

func TestFramesOfEveryKindAreReadAndWrittenAsEachReleaseDid(t *testing.T) {
	eachRelease(t, "frames.jsonl", func(t *testing.T, path string) {
		var frames []recordedFrame
		for _, s := range samples {
			frames = append(frames, s.encode())
		}
		writeLines(t, path, frames)
	}, func(t *testing.T, path string) {
		for _, f := range readLines[recordedFrame](t, path) {
			i := slices.IndexFunc(samples, func(s sample) bool { return s.name == f.Name })
			require.GreaterOrEqual(t, i, 0, "no sample is named %q", f.Name)
			assert.Equal(t, f, samples[i].encode())
			kind, flags, space := wire.ParseOp(f.Op)
			assert.Equal(t, samples[i], sample{f.Name, kind, flags, space, f.Arg, f.Payload})
			checkContent(t, f)
		}
	})
}

func checkContent(t *testing.T, f recordedFrame) {
	switch f.Name {
	case "Announce":
		id, length, err := wire.ParseAnnounce(f.Payload)
		require.NoError(t, err)
		assert.Equal(t, sampleID, id)
		assert.Equal(t, sampleLength, length)
	case "Pull":
		length, err := wire.ParseLength(f.Payload)
		require.NoError(t, err)
		assert.Equal(t, sampleLength, length)
	case "Credit":
		bytes, envelopes := wire.ParseGrant(f.Arg)
		assert.Equal(t, []int{70000, 3}, []int{bytes, envelopes})
	case "Outcome":
		attached, err := wire.ParseAttached(f.Payload, 64)
		require.NoError(t, err)
		assert.Equal(t, sampleAttached, attached)
	case "Offer":
		length, token, err := wire.ParseOffer(f.Payload, make([]byte, 64))
		require.NoError(t, err)
		assert.Equal(t, 1<<20, length)
		assert.Equal(t, sampleToken, token)
	case "Share":
		shared, err := wire.ParseShared(f.Payload)
		require.NoError(t, err)
		assert.Equal(t, sampleShared, shared)
	}
}
