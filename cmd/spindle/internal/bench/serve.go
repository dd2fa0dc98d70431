package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/spindle-go/spindle"
)

// Serve answers the diallers of listener until ctx ends, each on a goroutine of
// its own so that one that stalls holds up no other. It calls failed for each
// that goes wrong.
func Serve(ctx context.Context, node *spindle.Node, listener *spindle.Listener, failed func(peer string, err error)) error {
	var (
		diallers sync.WaitGroup
		memory   allowance
	)
	defer diallers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for {
		conn, err := listener.Accept(ctx)
		if err != nil {
			if ctx.Err() != nil {
				return nil
			}
			return err
		}
		diallers.Go(func() {
			if err := serve(ctx, node, conn, &memory); err != nil && ctx.Err() == nil {
				failed(conn.PeerName(), err)
				refuse(ctx, conn, err)
			}
			// The dialler has had every answer, or is past helping.
			_ = conn.Shutdown(ctx)
		})
	}
}

// refuse tells the dialler why, if it is there and takes the message in time.
func refuse(ctx context.Context, conn *spindle.Conn, reason error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	_ = sendControl(ctx, conn, tagReply, reply{Error: fmt.Sprintf("%.160s", reason)})
}

func serve(ctx context.Context, node *spindle.Node, conn *spindle.Conn, memory *allowance) error {
	for {
		r, err := recvControl[request](ctx, conn, tagRequest)
		least, most := r.Test.SizeRange()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case r.Version < 1 || r.Version > version:
			return fmt.Errorf("protocol version %d, not 1 to %d: use the same spindle on both sides", r.Version, version)
		case !slices.Contains(Tests(), r.Test) || r.Test.version() > r.Version:
			return fmt.Errorf("unknown test %.32q in protocol version %d", r.Test, r.Version)
		case r.Size < least || r.Size > most:
			return fmt.Errorf("size %d: want %d to %d", r.Size, least, most)
		}
		if err := follow(ctx, node, conn, r, memory); err != nil {
			return err
		}
	}
}

// allowance shares MaxSize bytes between diallers.
type allowance struct {
	mu    sync.Mutex
	taken int
}

func (a *allowance) take(n int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.taken+n > MaxSize {
		return false
	}
	a.taken += n
	return true
}

func (a *allowance) give(n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.taken -= n
}
