package promises

// Promise 7: a peer is not trusted, and a violation ends its connection only.

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

// drain receives until c fails. Frames carry no checksum, so garbage that
// happens to be well formed is delivered.
func drain(s *side, c *spindle.Conn) error {
	for buf := make([]byte, announced); ; {
		if _, err := c.Recv(s.Ctx, spindle.AnyTag, buf); err != nil && !errors.Is(err, spindle.ErrTruncated) {
			return err
		}
	}
}

func TestAPeerThatTurnsToGarbageEndsItsConnectionOnly(t *testing.T) {
	for name, garbage := range map[string][]byte{
		"noise":     harness.Payload(1, mib),
		"all ones":  bytes.Repeat([]byte{0xff}, mib),
		"all zeros": make([]byte, mib),
		"text":      bytes.Repeat([]byte("GET / HTTP/1.1\r\n"), 64*kib),
	} {
		t.Run(name, func(t *testing.T) {
			// Only the violation itself can end the connection.
			scene{Only: []string{"tcp"}, Proxy: true, Peers: 2, Config: noTimeout}.Run(t, func(s *side) {
				ping(s, s.Conn, 8)
				nodeWide := post(s.Node, tagged(77), 8)
				s.Proxy.SetFilter(func([]byte) []byte { return garbage })
				s.Signal("garbled")
				assert.ErrorIs(s, drain(s, s.Conn), spindle.ErrPeerLost)
				s.Logf("%v", s.Conn.Err())
				ping(s, s.Peers[1].Conn, 8)
				assert.True(s, nodeWide.Cancel())
			}, func(s *side) {
				pong(s, s.Conn, 8)
				if s.Index == 0 {
					s.Await("garbled")
					s.Conn.PostSend(1, nil)
					assert.ErrorIs(s, recvError(s, s.Conn), spindle.ErrPeerLost)
				}
			})
		})
	}
}

func TestFlippedBitsNeitherCrashNorHangANode(t *testing.T) {
	const rounds, count = 60, 64
	size := func(id int) int { return id * 5 % 150 }
	// Small messages, half of them announced, make most bytes a header's.
	scene{Only: []string{"tcp"}, Peers: 2, Tune: eagerLimit(75)}.Run(t, func(s *side) {
		r, lost := random(0), 0
		for range rounds {
			proxy, err := harness.NewProxy(s.Listener.Addr())
			require.NoError(s, err)
			harness.Tell(s.Line, "address", proxy.Addr())
			c := s.Connect()
			s.Await("connected")
			proxy.SetFilter(func(data []byte) []byte {
				for at := r.IntN(200); at < len(data); at += 1 + r.IntN(200) {
					data[at] ^= 1 << r.IntN(8)
				}
				return data
			})
			s.Signal("go")
			bufs := make([]guarded, count)
			for id := range bufs {
				bufs[id] = newGuarded(size(id))
				c.PostRecv(spindle.AnyTag, bufs[id].buf())
			}
			s.Await("sent")
			if c.Err() != nil {
				lost++
			}
			proxy.Close()
			if err := drain(s, c); !errors.Is(err, io.EOF) {
				require.ErrorIs(s, err, spindle.ErrPeerLost)
			}
			c.Abort()
			for _, g := range bufs {
				g.requireIntact(s)
			}
		}
		s.Logf("%d of %d connections had ended before they were cut", lost, rounds)
		ping(s, s.Peers[1].Conn, 8)
	}, func(s *side) {
		if s.Index == 1 {
			pong(s, s.Conn, 8)
			return
		}
		for range rounds {
			c, err := s.Node.Dial(s.Ctx, harness.Hear[string](s.Line, "address"))
			require.NoError(s, err)
			s.Signal("connected")
			s.Await("go")
			requests := postSeries(c, 1, count, size)
			_ = spindle.WaitAll(within(s, moment), requests...) // any outcome is fair
			s.Signal("sent")
			require.Error(s, awaitEnd(s, c))
			for _, r := range requests {
				harness.Take(s, "a send on a broken connection", r.Done())
			}
		}
	})
}

func TestGarbageInPlaceOfAHandshakeLeavesTheListenerWorking(t *testing.T) {
	scene{}.Run(t, func(s *side) {
		ping(s, s.Connect(), 8)
	}, func(s *side) {
		for _, garbage := range [][]byte{nil, {0}, harness.Payload(1, 4*kib), bytes.Repeat([]byte{0xff}, 4*kib)} {
			socket, err := net.Dial("tcp", s.Conn.RemoteAddr())
			require.NoError(s, err)
			require.NoError(s, socket.SetDeadline(time.Now().Add(30*time.Second)))
			require.NoError(s, errorOf(socket.Write(garbage)))
			_ = socket.(*net.TCPConn).CloseWrite() // the listener may have hung up already
			assert.NotErrorIs(s, errorOf(io.Copy(io.Discard, socket)), os.ErrDeadlineExceeded)
			socket.Close()
		}
		pong(s, s.Connect(), 8)
	})
}
