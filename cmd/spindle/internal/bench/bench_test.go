package bench

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/spindle-go/spindle"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestQuantilesAgreeWithSorting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		samples := rapid.SliceOfN(rapid.Int64Min(0), 1, 50).Draw(t, "samples")
		q := rapid.SampledFrom([]float64{0.5, 0.99, 0.999}).Draw(t, "q")
		h := new(histogram)
		for _, s := range samples {
			h.add(time.Duration(s))
		}
		slices.Sort(samples)
		want := float64(samples[int(math.Ceil(q*float64(len(samples))))-1])
		require.InDelta(t, want, h.quantile(q), want/1024)
	})
}

func TestFiguresAreHalfTripsAndPerSecond(t *testing.T) {
	trips := new(histogram)
	for i := range 1000 {
		trips.add(time.Duration(i + 1))
	}
	latency := Result{Test: Latency, Plugin: "shm", Size: 8, Times: timesOf(trips, 2)}
	rate := Result{Test: Rate, Plugin: "shm", Size: 8, Messages: 1_999_900}
	rate.setThroughput(2 * time.Second)
	bandwidth := Result{Test: Bandwidth, Plugin: "tcp", Size: 1 << 20, Messages: 5000}
	bandwidth.setThroughput(time.Second / 2)

	var text strings.Builder
	require.NoError(t, WriteTables(&text, []Result{bandwidth, rate, latency}))
	assert.Equal(t, `latency (half round trip)
   plugin   size     mean      p50      p99    p99.9
      shm     8B   250 ns   250 ns   495 ns   500 ns

rate (one way)
   plugin   size       messages
      shm     8B   1.00 M msg/s

bandwidth (one way)
   plugin   size     payload
      tcp   1MiB   10.5 GB/s
`, text.String())
}

func TestAPassNoticesTheDamageThatItLooksFor(t *testing.T) {
	for _, p := range passes {
		for n := 1; n <= 40; n++ {
			b := make([]byte, n)
			p.write(b, 7)
			require.True(t, p.holds(b, 7))
			require.False(t, p.holds(b, 8))
			for i := range b {
				if p.everyByte || i == 0 || i == n-1 {
					b[i] ^= 1
					require.False(t, p.holds(b, 7), "byte %d of %d", i, n)
					b[i] ^= 1
				}
			}
		}
	}
}

func listening(t *testing.T) (ctx context.Context, node *spindle.Node, listener *spindle.Listener, dial func() *spindle.Conn) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	node, err := spindle.Open(spindle.Config{IgnoreEnv: true, Logger: new(zerolog.Nop())})
	require.NoError(t, err)
	// Serve aborts its connections when the test ends, and Close may report that.
	t.Cleanup(func() { _ = node.Close() })
	listener, err = node.Listen("127.0.0.1:0")
	require.NoError(t, err)
	return ctx, node, listener, func() *spindle.Conn {
		conn, err := node.Dial(ctx, listener.Addr())
		require.NoError(t, err)
		return conn
	}
}

func serving(t *testing.T) (context.Context, *spindle.Node, func() *spindle.Conn) {
	ctx, node, listener, dial := listening(t)
	done := make(chan error)
	go func() { done <- Serve(ctx, node, listener, func(string, error) {}) }()
	t.Cleanup(func() { assert.NoError(t, <-done) })
	return ctx, node, dial
}

func TestTheListenerRefusesABadRequestAndGoesOn(t *testing.T) {
	ctx, node, dial := serving(t)
	for text, want := range map[string]string{
		`{"version":1,"test":"rate","size":-1}`:         "size -1",
		`{"version":1,"test":"rate","size":1073741825}`: "size 1073741825",
		`{"version":1,"test":"\u001b","size":8}`:        `unknown test "\x1b"`,
		`{"version":3}`:                                 "version 3",
		`{"version":1,"test":"put","size":8}`:           `unknown test "put" in protocol version 1`,
		`{"version":2,"test":"get","size":0}`:           "size 0: want 1 to",
		`{"version":2,"test":"atomic","size":4}`:        "size 4: want 8 to 8",
		`{"version":2,"test":"loan","size":536870913}`:  "want 0 to 536870912",
		`{"version":2,"test":"put","size":8}`:           "attach the peer's window",
		`[`:                                             errStranger.Error(),
		strings.Repeat(" ", 1<<20):                      errStranger.Error(),
	} {
		conn := dial()
		require.NoError(t, conn.Send(ctx, tagRequest, []byte(text)))
		r, err := recvControl[reply](ctx, conn, tagReply)
		require.NoError(t, err)
		assert.Contains(t, r.Error, want)
	}
	result, err := Measure(ctx, node, dial(), Latency, 8, time.Nanosecond)
	require.NoError(t, err)
	assert.Positive(t, result.Mean)
}

func TestDiallersShareOneAllowanceOfMemory(t *testing.T) {
	var memory allowance
	require.True(t, memory.take(MaxSize-7))
	ctx, node, listener, dial := listening(t)
	conn := dial()
	accepted, err := listener.Accept(ctx)
	require.NoError(t, err)
	require.NoError(t, sendControl(ctx, conn, tagRequest, request{Version: version, Test: Rate, Size: 8}))
	assert.ErrorContains(t, serve(ctx, node, accepted, &memory), "other diallers")
	memory.give(1)
	assert.True(t, memory.take(8))
}

func TestTheDiallerLearnsThatAPayloadArrivedCorrupt(t *testing.T) {
	ctx, node, dial := serving(t)
	d := dialler{conn: dial(), test: Rate, size: 100}
	require.NoError(t, d.open(ctx, node))
	_, err := d.run(ctx, pass{everyByte: false}, time.Nanosecond) // the listener expects every byte
	assert.ErrorContains(t, d.explain(ctx, err), "message 0 arrived corrupt")
}
