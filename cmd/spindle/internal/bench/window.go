package bench

import (
	"context"
	"fmt"

	"github.com/spindle-go/spindle"
)

// windows is what one side of a measurement has opened. Either may be nil.
type windows struct {
	own    *spindle.Window
	remote *spindle.RemoteWindow
}

// alloc makes this side's window, of whole words, and returns its key.
func (w *windows) alloc(node *spindle.Node, size int, a spindle.Access) (key []byte, err error) {
	if w.own, err = node.Alloc((size+wordSize-1)/wordSize*wordSize, a); err != nil {
		return nil, err
	}
	return w.own.Key(), nil
}

func (w *windows) attach(ctx context.Context, conn *spindle.Conn, key []byte) (err error) {
	if w.remote, err = conn.Attach(ctx, key); err != nil {
		return fmt.Errorf("attach the peer's window: %w", err)
	}
	return nil
}

// close reports nothing, since the outcome is settled by then.
func (w *windows) close() {
	if w.remote != nil {
		_ = w.remote.Close()
	}
	if w.own != nil {
		_ = w.own.Close()
	}
}
