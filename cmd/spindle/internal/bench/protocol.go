// Package bench measures a connection, with the public API's blocking calls.
//
// The dialler leads. It sends a request, and once the listener has agreed they
// run three passes: one that checks every byte, a warm-up, and the timed one.
// The last two check a sequence number at both ends of each payload, except that
// Loan has it in the tag. The dialler ends a pass when its time is up, and the
// listener answers with its count.
// Neither side trusts what the other sends.
package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spindle-go/spindle"
)

// MaxSize is the largest payload, and also the most that a listener allocates
// for all its diallers together.
const MaxSize = 1 << 30

// version is the latest that a listener serves.
const version = 2

// The tags spell "benc" at the top, to differ from other programs'.
const (
	tagRequest spindle.Tag = 0x62656e63<<32 + iota
	tagReply
	tagData
)

// tagLoans spells "loan", and leaves its lower half to a sequence number.
const tagLoans spindle.Tag = 0x6c6f616e << 32

// controlBytes bounds a request and a reply.
const controlBytes = 1 << 10

type request struct {
	Version int  `json:"version"`
	Test    Test `json:"test"`
	Size    int  `json:"size"`
	// Key is that of the dialler's window, for Put.
	Key []byte `json:"key,omitempty"`
}

// reply answers a request, and the end of a pass. One with an Error is the last.
type reply struct {
	Error string `json:"error,omitempty"`
	// Messages is 0 for Get, which the listener cannot count.
	Messages uint64 `json:"messages"`
	// Key is that of the listener's window, in the answer to a request that needs one.
	Key []byte `json:"key,omitempty"`
}

// pass is one run of messages within a measurement.
type pass struct {
	everyByte bool
	// tenths is its length, in tenths of the measurement's duration.
	tenths int
}

var passes = []pass{{everyByte: true, tenths: 1}, {tenths: 1}, {tenths: 10}}

// endMarker returns the message that ends a pass of size-byte payloads. It
// differs from them in length, not in tag, so that timed receives are exact.
func endMarker(size int) []byte {
	if size == 0 {
		return []byte{0}
	}
	return nil
}

var errStranger = errors.New("the peer is not 'spindle bench'")

func sendControl[T request | reply](ctx context.Context, conn *spindle.Conn, tag spindle.Tag, message T) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return conn.Send(ctx, tag, data)
}

// recvControl takes the next message whatever its tag, so that a peer that
// speaks another protocol is an error and not a hang.
func recvControl[T request | reply](ctx context.Context, conn *spindle.Conn, tag spindle.Tag) (T, error) {
	var message T
	data := make([]byte, controlBytes)
	status, err := conn.Recv(ctx, spindle.AnyTag, data)
	switch {
	case err != nil && !errors.Is(err, spindle.ErrTruncated):
		return message, err
	case err != nil, status.Tag != tag:
		return message, errStranger
	}
	if err := json.Unmarshal(data[:status.N], &message); err != nil {
		return message, fmt.Errorf("%w: %w", errStranger, err)
	}
	return message, nil
}
