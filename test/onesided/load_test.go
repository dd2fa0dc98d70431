package onesided

// What must go on while operations never let up.

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

// loadSize is more than a link or the queue of pieces holds, with four posted.
const loadSize = mib

// underLoad keeps four requests posted for as long as during takes.
func (s *side) underLoad(post func() *spindle.Request, during func()) {
	var over atomic.Bool
	requests := []*spindle.Request{post(), post(), post(), post()}
	s.Go(func() {
		for i := 0; !over.Load(); i = (i + 1) % len(requests) {
			require.NoError(s, s.outcome(requests[i]))
			requests[i] = post()
		}
		require.NoError(s, spindle.WaitAll(s.Ctx, requests...))
	})
	during()
	over.Store(true)
	s.Wait()
}

func TestEndlessGetsOrPutsStarveNoMessageInEitherDirection(t *testing.T) {
	exchange := func(s *side) {
		for _, size := range []int{8, 300 * kib} {
			sent := s.Conn.PostSend(1, harness.Payload(1, size))
			s.recv(1, 1, size)
			require.NoError(s, s.outcome(sent))
			require.NoError(s, s.Conn.Flush(s.Ctx))
		}
		s.Sync("exchanged")
	}
	play(t, scene{}, func(s *side) {
		s.offer(s.open(exposed, loadSize, everything))
		for range 2 {
			s.Await("loaded")
			exchange(s)
		}
	}, func(s *side) {
		w := s.attach()
		for _, post := range []func() *spindle.Request{
			func() *spindle.Request { return w.PostGet(0, make([]byte, loadSize)) },
			func() *spindle.Request { return w.PostPut(0, harness.Payload(1, loadSize)) },
		} {
			s.underLoad(post, func() {
				s.Signal("loaded")
				exchange(s)
			})
		}
	})
}

func TestDirectAccessComesBackUnderASteadyLoad(t *testing.T) {
	playOnPlugins(t, scene{Only: []string{"shm"}}, func(s *side) {
		w := s.attach()
		s.suspend()
		var direct atomic.Bool
		s.underLoad(func() *spindle.Request {
			// Through a mapping, a request is complete when it is returned.
			r := w.PostPut(0, harness.Payload(1, loadSize))
			direct.Store(isDone(r) && w.Direct())
			return r
		}, func() {
			s.resume()
			s.Until("direct access", direct.Load)
		})
	}, func(s *side) { s.offer(s.open(allocated, loadSize, everything)) })
}

func TestACloseDeliversAQueuedReplyOnlyBehindEarlierPuts(t *testing.T) {
	size := harness.Scaled(4*mib, mib)
	play(t, scene{}, func(s *side) {
		w := s.offer(s.open(exposed, 2*size, everything))
		s.send(tagAsk, 0, 0)
		s.recv(tagWritten, 0, 0)
		assert.NoError(s, harness.Check(w.Bytes()[:size], 1))
		assert.NoError(s, harness.Check(w.Bytes()[size:], 2))
	}, func(s *side) {
		w, first, second := s.attach(), harness.Payload(1, size), harness.Payload(2, size)
		m := must(s.Conn.RecvMessage(s.Ctx, tagged(tagAsk)))(s)
		puts := []*spindle.Request{w.PostPut(0, first), w.PostPut(int64(size), second)}
		require.NoError(s, m.Reply(tagWritten, nil))
		require.NoError(s, s.Conn.Close())
		assert.NoError(s, spindle.WaitAll(s.Ctx, puts...))
	})
}
