package tcp

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins"
)

// run is a whole frame, or all the adjacent bulk bytes of one header.
type run struct {
	header plugins.Header
	bulk   bool
	data   []byte
}

func appendRun(runs []run, h plugins.Header, bulk bool, data []byte) []run {
	if last := len(runs) - 1; bulk && last >= 0 && runs[last].bulk && runs[last].header == h {
		runs[last].data = append(runs[last].data, data...)
		return runs
	}
	return append(runs, run{h, bulk, append([]byte{}, data...)})
}

// model parses a complete stream in the plainest way.
func model(stream []byte) (runs []run, violation bool) {
	le := binary.LittleEndian
	for len(stream) >= 16 {
		length, bulk := int(le.Uint32(stream)&0x3fffffff), stream[3] >= 0x80
		h, rest := plugins.Header{Op: le.Uint32(stream[4:]), Arg: le.Uint64(stream[8:])}, stream[16:]
		if len(rest) == 0 && parseHeader(stream) == endMarker {
			break
		}
		if bulk && (length == 0 || length > maxBulkBytes) || !bulk && length > plugins.MaxFrame {
			return runs, true
		}
		if stream[3]&0x40 != 0 {
			if len(rest) < 48 {
				break
			}
			rest = rest[48:]
		}
		n := min(length, len(rest))
		if n == length || bulk && n > 0 {
			runs = appendRun(runs, h, bulk, rest[:n])
		}
		stream = rest[n:]
	}
	return runs, false
}

// The seed decides how the stream is cut, and when Fill and Trim are called.
func FuzzRecvAgreesWithAPlainParser(f *testing.F) {
	text := bytes.Repeat([]byte("spindle"), 20000)
	frame := func(op uint32, bulk bool, n int) []byte { return encode(op, bulk, n, text[:n]) }
	padded := func(op uint32, bulk bool, n int) []byte {
		b := encode(op, bulk, n, text[:48+n])
		b[3] |= 0x40
		return b
	}
	marker := make([]byte, headerBytes)
	endMarker.put(marker)
	for seed := range uint64(4) {
		for _, frames := range [][][]byte{
			{},
			{padded(1, true, 300), padded(1, true, 2), padded(2, false, 0), padded(2, false, 5000), padded(3, false, 0)[:40]},
			{frame(1, false, 0), frame(2, false, 9), {1, 2, 3}},
			{frame(1, true, 300), frame(1, true, 1), frame(1, false, 5), frame(1, true, 40), frame(2, true, 3000)},
			{frame(1, false, idleBytes), frame(2, false, mediumBytes), frame(3, true, 5000)[:900]},
			{frame(1, true, 20), encode(1, true, 0, nil)},
			{encode(1, false, plugins.MaxFrame+1, nil)},
			{frame(1, true, 20), marker},
			{marker, frame(1, false, 0)},
		} {
			f.Add(bytes.Join(frames, nil), seed)
		}
	}
	f.Fuzz(func(t *testing.T, stream []byte, seed uint64) {
		want, violation := model(stream)
		l, peer := rawPeer(t)
		random := rand.New(rand.NewPCG(seed, 0))
		size := func() int { return 1 + random.IntN(4096>>random.IntN(12)) }
		var got []run
		var err error
		for open := true; err == nil; {
			if len(stream) > 0 && random.IntN(2) == 0 {
				n, _ := unix.Write(peer, stream[:min(size(), len(stream))])
				stream = stream[max(n, 0):]
			} else if len(stream) == 0 && open {
				require.NoError(t, unix.Shutdown(peer, unix.SHUT_WR))
				open = false
			}
			switch random.IntN(8) {
			case 0:
				l.Trim()
			case 1, 2, 3:
				dst := make([]byte, size())
				if n := l.Fill(dst); n > 0 {
					got = appendRun(got, got[len(got)-1].header, true, dst[:n])
				}
			default:
				var frame *plugins.Frame
				if frame, err = l.Recv(); frame != nil {
					got = appendRun(got, frame.Header, l.in.bulk, frame.Data)
				}
			}
		}
		require.Equal(t, want, got)
		require.Equal(t, violation, !errors.Is(err, errHungUp), "%v", err)
	})
}
