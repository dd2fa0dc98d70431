package promises

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

// scribble overwrites every segment that this process has mapped for writing.
func scribble(s *side, garbage func(size int) []byte) {
	segments, err := harness.Segments()
	require.NoError(s, err)
	require.NotEmpty(s, segments)
	memory, err := os.OpenFile("/proc/self/mem", os.O_WRONLY, 0)
	require.NoError(s, err)
	defer memory.Close()
	for _, line := range segments {
		var start, end int64
		var permissions string
		require.NoError(s, errorOf(fmt.Sscanf(line, "%x-%x %s", &start, &end, &permissions)))
		if strings.Contains(permissions, "w") {
			// This fails if our own node has noticed, and unmapped the segment.
			_, _ = memory.WriteAt(garbage(int(end-start)), start)
		}
	}
}

func TestAPeerThatScribblesOnItsSegmentEndsItsConnectionOnly(t *testing.T) {
	for name, garbage := range map[string]func(int) []byte{
		"noise":    func(size int) []byte { return harness.Payload(1, size) },
		"all ones": func(size int) []byte { return bytes.Repeat([]byte{0xff}, size) },
	} {
		t.Run(name, func(t *testing.T) {
			config := spindle.Config{PeerTimeout: peerTimeout}
			scene{Only: []string{"shm"}, Peers: 2, Quiet: true, Config: config}.Run(t, func(s *side) {
				s.Go(func() {
					var err error
					for id := 0; err == nil; id++ {
						err = s.Conn.Send(s.Ctx, 1, harness.Payload(id, mixedSize(id)))
					}
					assert.ErrorIs(s, err, spindle.ErrPeerLost)
				})
				s.Go(func() { assert.ErrorIs(s, drain(s, s.Conn), spindle.ErrPeerLost) })
				s.Await("scribbled")
				// Garbage may also read as an empty ring, which is a silence.
				s.Peers[0].Stop()
				s.Wait()
				s.Logf("%v", s.Conn.Err())
				ping(s, s.Peers[1].Conn, 8)
			}, func(s *side) {
				if s.Index == 1 {
					pong(s, s.Conn, 8)
					return
				}
				recvSeries(s, s.Conn, 1, 100, mixedSize)
				postSeries(s.Conn, 1, 100, mixedSize)
				scribble(s, garbage)
				s.Signal("scribbled")
				s.AwaitKill()
			})
		})
	}
}
