package main

import (
	"context"
	"fmt"
	"runtime"

	"github.com/spindle-go/spindle"
)

// reader is a client's side of the table, for one goroutine.
type reader struct {
	window *spindle.RemoteWindow
	bucket [bucketSize]byte
	// repeats counts the Gets that met a change half done.
	repeats int
}

func newReader(ctx context.Context, conn *spindle.Conn, windowKey []byte) (*reader, error) {
	window, err := conn.Attach(ctx, windowKey)
	if err != nil {
		return nil, err
	}
	if size := window.Size(); size == 0 || size%bucketSize != 0 {
		_ = window.Close() // the size is the error to report
		return nil, fmt.Errorf("a window of %d bytes is not a table", size)
	}
	return &reader{window: window}, nil
}

// lookup takes one Get, and another each time that the answer may lie in a torn slot.
func (r *reader) lookup(ctx context.Context, key string) (value string, found bool, err error) {
	offset := bucketOffset(key, r.window.Size())
	for ctx.Err() == nil {
		if err := r.window.Get(ctx, offset, r.bucket[:]); err != nil {
			return "", false, err
		}
		allWhole := true
		for i := range bucketSlots {
			held, value, whole := slotAt(r.bucket[:], i).entry()
			if len(held) > 0 && string(held) == key {
				return string(value), true, nil
			}
			allWhole = allWhole && whole
		}
		if allWhole {
			return "", false, nil
		}
		r.repeats++
		runtime.Gosched()
	}
	return "", false, ctx.Err()
}
