package relink

import (
	"encoding/binary"
	"slices"

	"github.com/spindle-go/spindle/plugins"
)

// entryBytes precede each payload: its length, Op and Arg.
const entryBytes = 16

var le = binary.LittleEndian

// journal holds the frames that have not been acknowledged, oldest first.
type journal struct {
	bytes  []byte
	head   int    // where the oldest starts
	cursor int    // where the first starts that the present link has not been given
	first  uint64 // the count of frames before the oldest
	frames uint64
}

func (j *journal) size() int { return len(j.bytes) - j.head }

func (j *journal) behind() bool { return j.cursor < len(j.bytes) }

// add appends a frame that the present link has been given, like all before it.
func (j *journal) add(h plugins.Header, data []byte) {
	if j.head >= j.size() && len(j.bytes)+entryBytes+len(data) > cap(j.bytes) {
		j.bytes, j.head = append(j.bytes[:0], j.bytes[j.head:]...), 0
	}
	j.bytes = le.AppendUint32(j.bytes, uint32(len(data)))
	j.bytes = le.AppendUint32(j.bytes, h.Op)
	j.bytes = le.AppendUint64(j.bytes, h.Arg)
	j.bytes = append(j.bytes, data...)
	j.cursor = len(j.bytes)
	j.frames++
}

func (j *journal) after(at int) int { return at + entryBytes + int(le.Uint32(j.bytes[at:])) }

func (j *journal) next() (plugins.Header, []byte) {
	entry := j.bytes[j.cursor:j.after(j.cursor)]
	return plugins.Header{Op: le.Uint32(entry[4:]), Arg: le.Uint64(entry[8:])}, entry[entryBytes:]
}

func (j *journal) advance() { j.cursor = j.after(j.cursor) }

func (j *journal) rewind() { j.cursor = j.head }

// dropTo forgets the frames up to the peer's count, if that is possible.
func (j *journal) dropTo(count uint64) bool {
	if count-j.first > j.frames {
		return false
	}
	for ; j.first != count; j.first++ {
		j.head = j.after(j.head)
		j.frames--
	}
	j.cursor = max(j.cursor, j.head)
	if j.frames == 0 {
		j.bytes, j.head, j.cursor = j.bytes[:0], 0, 0
	}
	return true
}

func (j *journal) shrink() {
	if cap(j.bytes) > 4*j.size()+1024 {
		j.bytes, j.head, j.cursor = slices.Clone(j.bytes[j.head:]), 0, j.cursor-j.head
		if len(j.bytes) == 0 {
			j.bytes = nil
		}
	}
}
