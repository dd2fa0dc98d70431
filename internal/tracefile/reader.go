package tracefile

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

// ErrCut says that a file ends within a block, as it may while it is being written.
var ErrCut = errors.New("the file is cut short")

// Reader reads a file's blocks in order.
type Reader struct {
	Node Node
	// Until is the latest time at which the blocks read so far show the node alive.
	Until int64
	// HasEvents says that a block of events has been read or skipped.
	HasEvents bool

	file         io.ReaderAt
	offset, size int64
	body         []byte
}

// NewReader reads the start of a file of that size.
func NewReader(file io.ReaderAt, size int64) (*Reader, error) {
	r := &Reader{file: file, size: size}
	preamble, err := r.take(min(size, int64(preambleBytes)))
	known := min(len(preamble), len(magic))
	switch {
	case err != nil:
		return nil, err
	case size == 0:
		return nil, errors.New("the file is empty")
	case string(preamble[:known]) != magic[:known]:
		return nil, errors.New("it is not a Spindle trace")
	case len(preamble) < preambleBytes:
		return nil, ErrCut
	}
	if version := binary.LittleEndian.Uint16(preamble[len(magic):]); version != Version {
		return nil, fmt.Errorf("its format has version %d, and this release reads %d: use the release that wrote it", version, Version)
	}
	first, err := r.block(nil)
	switch {
	case err != nil:
		return nil, err
	case first.Node == nil || first.Node.ID == "" || first.Node.Start < 0 || first.Node.Start > 1<<62:
		return nil, errors.New("its first block describes no node")
	}
	r.Node = *first.Node
	return r, nil
}

// Read visits the rest of the file, up to its end or to the first damage. If event is nil,
// blocks of events are skipped unread.
func (r *Reader) Read(note func(Note), event func(*Event)) error {
	for r.offset < r.size {
		at := r.offset
		n, err := r.block(event)
		if err != nil {
			return fmt.Errorf("at byte %d of %d: %w", at, r.size, err)
		}
		note(n)
	}
	return nil
}

// block returns an empty Note for a block of another type.
func (r *Reader) block(event func(*Event)) (Note, error) {
	head, err := r.take(headBytes)
	if err != nil {
		return Note{}, err
	}
	kind, length, sum := head[0], int64(binary.LittleEndian.Uint32(head[1:])), binary.LittleEndian.Uint32(head[5:])
	if kind < 'A' || kind > 'Z' || length > maxBlockBytes {
		return Note{}, errors.New("a block's head is damaged")
	}
	if r.HasEvents = r.HasEvents || kind == eventsBlock; kind == eventsBlock && event == nil {
		r.offset += length
		return Note{}, nil
	}
	body, err := r.take(length)
	switch {
	case err != nil:
		return Note{}, err
	case crc32.ChecksumIEEE(body) != sum:
		return Note{}, errors.New("a block's checksum is wrong")
	case kind == noteBlock:
		return r.note(body)
	case kind == eventsBlock:
		until, err := decodeEvents(body, event)
		r.Until = max(r.Until, until)
		return Note{}, err
	}
	return Note{}, nil
}

func (r *Reader) note(body []byte) (n Note, err error) {
	if json.Unmarshal(body, &n) != nil || !n.valid() {
		return Note{}, errors.New("a note is malformed")
	}
	if n.Gap != nil {
		r.Until = max(r.Until, n.Gap.End)
	}
	if n.Closed != nil {
		r.Until = max(r.Until, *n.Closed)
	}
	return n, nil
}

func (n *Note) valid() bool {
	switch {
	case n.Gap != nil && (n.Gap.Start < 0 || n.Gap.End < n.Gap.Start || n.Gap.End > maxTime),
		n.Closed != nil && (*n.Closed < 0 || *n.Closed > maxTime),
		n.World != nil && n.World.Rank < 0,
		n.Peer != nil && n.Peer.Rank < -1:
		return false
	case n.Space == nil || n.Space.Group == nil:
		return true
	}
	g := n.Space.Group
	return g.Size >= 0 && g.Size <= MaxMembers && !slices.ContainsFunc(g.WorldRanks, func(rank int) bool { return rank < -1 })
}

// take returns the next n bytes, which are valid until the next call.
func (r *Reader) take(n int64) ([]byte, error) {
	if n > r.size-r.offset {
		return nil, ErrCut
	}
	r.body = slices.Grow(r.body[:0], int(n))[:n]
	if got, err := r.file.ReadAt(r.body, r.offset); got < len(r.body) {
		if errors.Is(err, io.EOF) {
			err = ErrCut
		}
		return nil, err
	}
	r.offset += n
	return r.body, nil
}
