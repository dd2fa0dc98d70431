package onesided

import (
	"context"
	"flag"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

var seed = flag.Uint64("seed", 1, "seed of the random tests and of the card's delays")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	scene  = harness.Scene
	window = spindle.Window
	remote = spindle.RemoteWindow
)

const (
	kib = 1 << 10
	mib = 1 << 20

	// Frames carry an operation in pieces of these sizes.
	accumulatePiece = 4 * kib
	piece           = 64 * kib

	everything = spindle.AccessRead | spindle.AccessWrite | spindle.AccessAtomic

	// never is a PeerTimeout.
	never = -1
	// moment is how long a test watches for something that must not happen.
	moment = 15 * time.Millisecond
)

// The tags of the suite's own messages. Tests use small ones.
const (
	tagKey spindle.Tag = 1<<32 + iota
	tagStep
	tagContent
)

func tagged(tag spindle.Tag) spindle.Match { return spindle.Match{Tag: tag} }

func random(stream int) *rand.Rand { return rand.New(rand.NewPCG(*seed, uint64(stream))) }

func errorOf[T any](_ T, err error) error { return err }

// must is used as must(f())(s), and returns f's result unless that failed.
func must[T any](value T, err error) func(*side) T {
	return func(s *side) T {
		require.NoError(s, err)
		return value
	}
}

// within returns a context that ends after d.
func (s *side) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(s.Ctx, d)
	context.AfterFunc(ctx, cancel)
	return ctx
}

func (s *side) outcome(r *spindle.Request) error { return errorOf(r.Wait(s.Ctx)) }

func isDone(r *spindle.Request) bool {
	select {
	case <-r.Done():
		return true
	default:
		return false
	}
}

func (s *side) requirePending(r *spindle.Request) {
	require.ErrorIs(s, errorOf(r.Wait(s.within(moment))), context.DeadlineExceeded, "the request should still be waiting")
}

// tell and hear order two sides through their connection. Unlike the harness's
// line, that also orders a side with its own node, as the race detector sees it.
func (s *side) tell() { require.NoError(s, s.Conn.Send(s.Ctx, tagStep, nil)) }
func (s *side) hear() { must(s.Conn.Recv(s.Ctx, tagged(tagStep), nil))(s) }

func (s *side) send(tag spindle.Tag, id, size int) {
	require.NoError(s, s.Conn.Send(s.Ctx, tag, harness.Payload(id, size)), "message %d of %d bytes", id, size)
}

func (s *side) recv(tag spindle.Tag, id, size int) {
	s.requireMessage(must(s.Conn.RecvMessage(s.Ctx, tagged(tag)))(s).Data, id, size)
}

func (s *side) requireMessage(data []byte, id, size int) {
	require.Equal(s, size, len(data), "the length of message %d", id)
	require.NoError(s, harness.Check(data, id))
}

// requireSame says where two long slices differ, without printing them.
func (s *side) requireSame(want, got []byte, what string, args ...any) {
	require.Equal(s, len(want), len(got), append([]any{what}, args...)...)
	if string(want) == string(got) {
		return
	}
	for i := range want {
		if want[i] != got[i] {
			s.Logf(what, args...)
			require.FailNow(s, "wrong content", "byte %d of %d is %#x, want %#x", i, len(want), got[i], want[i])
		}
	}
}

// withDeadline calls f with a context that ends before or during the call.
func (s *side) withDeadline(r *rand.Rand, f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(s.Ctx, time.Duration(r.IntN(200_000)>>r.IntN(12)))
	defer cancel()
	return f(ctx)
}

// dawdle waits for a random time, which is shorter than a sleep can be.
func dawdle(r *rand.Rand) {
	for end := time.Now().Add(time.Duration(r.IntN(300_000))); time.Now().Before(end); {
		runtime.Gosched()
	}
}

func (s *side) suspend() { require.NoError(s, s.Conn.Suspend(s.Ctx)) }
func (s *side) resume()  { require.NoError(s, s.Conn.Resume(s.Ctx)) }

func (s *side) awaitEnd() { harness.Take(s.Side, "the connection to end", s.Conn.Done()) }
