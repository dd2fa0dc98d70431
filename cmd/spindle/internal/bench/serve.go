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
func Serve(ctx context.Context, listener *spindle.Listener, failed func(peer string, err error)) error {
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
			if err := serve(ctx, conn, &memory); err != nil && ctx.Err() == nil {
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

func serve(ctx context.Context, conn *spindle.Conn, memory *allowance) error {
	for {
		r, err := recvControl[request](ctx, conn, tagRequest)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case r.Version != version:
			return fmt.Errorf("protocol version %d, not %d: use the same spindle on both sides", r.Version, version)
		case !slices.Contains(Tests(), r.Test):
			return fmt.Errorf("unknown test %.32q", r.Test)
		case r.Size < 0 || r.Size > MaxSize:
			return fmt.Errorf("size %d: want 0 to %d", r.Size, MaxSize)
		}
		if err := follow(ctx, conn, r, memory); err != nil {
			return err
		}
	}
}

// follow is the listener's side of one measurement.
func follow(ctx context.Context, conn *spindle.Conn, r request, memory *allowance) error {
	if !memory.take(r.Size) {
		return errors.New("other diallers are using the memory that this size needs: try again later")
	}
	defer memory.give(r.Size)
	buf := make([]byte, max(r.Size, len(endMarker(r.Size))))
	if err := sendControl(ctx, conn, tagReply, reply{}); err != nil {
		return err
	}
	for _, p := range passes {
		count, err := receivePass(ctx, conn, r, p, buf)
		if err != nil {
			return err
		}
		if err := sendControl(ctx, conn, tagReply, reply{Messages: count}); err != nil {
			return err
		}
	}
	return nil
}

func receivePass(ctx context.Context, conn *spindle.Conn, r request, p pass, buf []byte) (uint64, error) {
	payload, echo := buf[:r.Size], r.Test == Latency
	for seq := uint64(0); ; seq++ {
		status, err := conn.Recv(ctx, spindle.Match{Tag: tagData}, buf)
		switch {
		case err != nil:
			return 0, fmt.Errorf("message %d: %w", seq, err)
		case status.N != r.Size && status.N == len(endMarker(r.Size)):
			return seq, nil
		case status.N != r.Size, !p.holds(payload, seq):
			return 0, corrupt(seq)
		case echo:
			if err := conn.Send(ctx, tagData, payload); err != nil {
				return 0, err
			}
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
