package faults

import (
	"flag"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

var seed = flag.Uint64("seed", 1, "seed of the sizes of messages and the moments of faults")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	scene = harness.Scene
	side  = harness.Side
)

const (
	kib = 1 << 10
	mib = 1 << 20

	// never is a PeerTimeout, or a Reconnect that is off.
	never = -1
	// forever is a Reconnect that outlasts every scene, so that waiting it out is a hang.
	forever = 24 * time.Hour
	// shortTimeout is a PeerTimeout that a test can wait for, and that a healthy
	// peer on a loaded machine still meets.
	shortTimeout = 2 * time.Second

	key = "a key that only these tests use"
)

func random() *rand.Rand { return rand.New(rand.NewPCG(*seed, 0)) }

func upTo(r *rand.Rand, d time.Duration) time.Duration { return time.Duration(r.Int64N(int64(d))) }

// limitFor is the limit of a scene of count faults, none of which takes longer than each.
func limitFor(count int, each time.Duration) time.Duration {
	return time.Minute + time.Duration(count)*each
}

// hush drops the warning that each fault earns. The harness would keep them all.
func hush(_ *side, c *spindle.Config) {
	logger := c.Logger.Level(zerolog.ErrorLevel)
	c.Logger = &logger
}

func listen(s *side, addr string) *spindle.Listener {
	listener, err := s.Node.Listen(addr)
	require.NoError(s, err)
	return listener
}

func dial(s *side, addr string) *spindle.Conn {
	c, err := s.Node.Dial(s.Ctx, addr)
	require.NoError(s, err)
	require.Equal(s, s.Plugin.Name, c.Plugin())
	return c
}

func accept(s *side, listener *spindle.Listener) *spindle.Conn {
	c, err := listener.Accept(s.Ctx)
	require.NoError(s, err)
	return c
}

// together runs a subtest for each case at once, however low -parallel is: they
// mostly wait. Their scenes must not be Quiet: calls of t.Parallel would race.
func together[T any](t *testing.T, cases map[string]T, test func(*testing.T, T)) {
	var running sync.WaitGroup
	for name, c := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(t, c) }) })
	}
	running.Wait()
}
