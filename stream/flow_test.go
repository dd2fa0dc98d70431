package stream

import (
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/fault"
	"github.com/spindle-go/spindle/plugins/tcp"
)

const leastBudget = 256 << 10

func TestStalledStreamsDoNotStallAnother(t *testing.T) {
	cases := map[string]struct{ budget, streams, writes, size int }{
		"full windows":              {0, 80, 1, firstWindowBytes},
		"full windows, tiny budget": {leastBudget, 8, 1, firstWindowBytes},
		"every other stream":        {1 << 20, maxStreams - 1, 1, 4 << 10},
		"tiny writes":               {leastBudget, 4, 2000, 1},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			onEachPlugin(t, func(t *testing.T, config spindle.Config) {
				config.ConnBudget = tc.budget
				r := newRig(t, config)
				data := pattern(tc.writes * tc.size)
				var stalled []*Conn
				for range tc.streams {
					a, b := r.pair(t)
					for i := range tc.writes {
						write(t, a, data[i*tc.size:][:tc.size])
					}
					require.NoError(t, a.CloseWrite())
					stalled = append(stalled, b)
				}

				a, b := r.pair(t)
				window := pattern(firstWindowBytes)
				for range 4 {
					write(t, a, window[:firstWindowBytes/2])
					expect(t, b, window[:firstWindowBytes/2])
					pass(t, b, a, "next")
				}
				for _, b := range stalled {
					expect(t, b, data)
					require.Same(t, io.EOF, readErr(b))
				}
			})
		})
	}
}

func TestBusyStreamsKeepTheirOrderWithTheLeastMemory(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, config spindle.Config) {
		config.ConnBudget, config.ReplyQueue = leastBudget, 4<<10
		r := newRig(t, config)
		go echoAll(r.listener)
		want := pattern(2 * firstWindowBytes)
		var conns []*Conn
		var results []<-chan error
		for range 16 {
			c := dial(t, r.client, r.addr)
			conns = append(conns, c)
			results = append(results, inBackground(func() error {
				if _, err := c.Write(want); err != nil {
					return err
				}
				return c.CloseWrite()
			}))
		}
		for i, c := range conns {
			expect(t, c, want)
			require.NoError(t, <-results[i])
			require.Same(t, io.EOF, readErr(c))
		}
	})
}

func TestAWindowGrowsWithReadingUpToItsLimit(t *testing.T) {
	a, b := newRig(t, spindle.Config{}).pair(t)
	piece := make([]byte, firstWindowBytes/2)
	for range 2 * maxWindowBytes / len(piece) {
		write(t, a, piece)
		expect(t, b, piece)
	}
	assert.Equal(t, maxWindowBytes, b.in.window)
	write(t, a, make([]byte, maxWindowBytes/2))
}

func TestAPartitionHoldsUpNeitherDeadlinesNorCloseAndLosesNothing(t *testing.T) {
	faults := fault.New(1)
	r := newRig(t, spindle.Config{Plugins: []string{"tcp"}})
	r.client = open(t, spindle.Config{Plugins: []string{"tcp"}, Instances: []plugins.Plugin{faults.Wrap(tcp.Plugin())}})
	a, b := r.pair(t)
	heal, err := faults.Add(fault.Rule{Kind: fault.Partition})
	require.NoError(t, err)

	want := pattern(2 * firstWindowBytes)
	write(t, a, want[:10])
	require.NoError(t, a.SetDeadline(time.Now().Add(20*time.Millisecond)))
	n, err := a.Write(want[10:])
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.ErrorIs(t, readErr(a), os.ErrDeadlineExceeded)
	require.NoError(t, a.Close())
	require.ErrorIs(t, readErr(a), net.ErrClosed)
	closed := inBackground(r.client.Close)

	heal()
	expect(t, b, want[:10+n])
	assert.Same(t, io.EOF, readErr(b))
	assert.NoError(t, <-closed)
}
