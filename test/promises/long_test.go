package promises

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/test/internal/harness"
)

func TestFiveGiBArriveWholeWhileSmallMessagesOvertakeThem(t *testing.T) {
	if !*long {
		t.Skip("needs 10 GiB of memory: run it with -long")
	}
	const size = 5 * gib
	scene{Apart: true, Alone: true, Limit: 10 * time.Minute}.Run(t, func(s *side) {
		buf, free := s.Reserve(size)
		clear(buf) // keeps page faults out of the delays
		s.Sync("ready")
		large := posted{s.Conn.PostRecv(tagged(1), buf), buf}
		awaitFirstByte(s, buf)

		// The answer to each question travels the same way as the large message.
		var delays []time.Duration
		start := time.Now()
		for id := 0; !isDone(large.Request); id++ {
			asked := time.Now()
			send(s, s.Conn, 2, id, 8)
			recv(s, s.Conn, tagged(3), id, 8)
			delays = append(delays, time.Since(asked))
			time.Sleep(time.Millisecond)
		}
		took := time.Since(start)
		send(s, s.Conn, 2, 0, 0)
		large.gets(s, 1, size)
		free()

		require.Greater(s, len(delays), 10, "small messages should overtake the large one")
		slices.Sort(delays)
		s.Logf("%d round trips during a transfer of %v: median %v, worst %v", len(delays), took, delays[len(delays)/2], delays[len(delays)-1])
	}, func(s *side) {
		data, free := s.Reserve(size)
		harness.Fill(data, 1)
		s.Sync("ready")
		large := s.Conn.PostSend(1, data)
		for buf := make([]byte, 8); ; {
			status, err := s.Conn.Recv(s.Ctx, tagged(2), buf)
			require.NoError(s, err)
			if status.N == 0 {
				break
			}
			require.NoError(s, s.Conn.Send(s.Ctx, 3, buf))
		}
		assert.NoError(s, errorOf(transfer{large, data, free}.end(s)))
	})
}
