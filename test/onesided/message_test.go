package onesided

// A message is never received before what was written ahead of it is visible.

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

const (
	tagWritten spindle.Tag = iota + 1
	tagAsk

	otherSpace = "other"
)

// announcers are the ways to write and then to send tagWritten.
var announcers = []func(s *side, write func()){
	func(s *side, write func()) {
		write()
		s.send(tagWritten, 0, 8)
	},
	func(s *side, write func()) {
		write()
		s.send(tagWritten, 0, 100*kib)
	},
	func(s *side, write func()) {
		write()
		require.NoError(s, s.outcome(s.Conn.PostSendParts(tagWritten, []byte("two"), []byte("parts"))))
	},
	func(s *side, write func()) {
		write()
		require.NoError(s, s.Conn.SendSync(s.Ctx, tagWritten, nil))
	},
	func(s *side, write func()) {
		write()
		s.Until("TrySend to succeed", func() bool {
			err := s.Conn.TrySend(tagWritten, nil)
			require.True(s, err == nil || errors.Is(err, spindle.ErrWouldBlock), "TrySend: %v", err)
			return err == nil
		})
	},
	func(s *side, write func()) {
		write()
		require.NoError(s, s.Node.Space(otherSpace).On(s.Conn).Send(s.Ctx, tagWritten, nil))
	},
	func(s *side, write func()) {
		loan := s.loan(0, 2*kib)
		write()
		require.NoError(s, loan.Send(s.Ctx, tagWritten))
	},
	func(s *side, write func()) {
		m := must(s.Conn.RecvMessage(s.Ctx, tagged(tagAsk)))(s)
		write()
		require.NoError(s, m.Reply(tagWritten, nil))
	},
}

func TestAMessageNeverOvertakesWhatWasWrittenBeforeIt(t *testing.T) {
	sizes := []int{8, 5 * kib, 5*piece + 8}
	const writers = 4
	rounds := len(announcers) * len(sizes) * writers
	size := func(round int) int { return sizes[round/len(announcers)%len(sizes)] }
	play(t, scene{}, owning(sizes[2], func(s *side, w *window) {
		// A handler looks at the earliest moment at which a program can.
		round, verdicts := 0, make(chan error, 1)
		look := func(spindle.Message) {
			verdicts <- harness.Check(w.Bytes()[:size(round)], round)
			round++
		}
		defer s.Node.Handle(tagged(tagWritten), look)()
		defer s.Node.Space(otherSpace).Handle(tagged(tagWritten), look)()
		for i := range rounds {
			if i%len(announcers) == len(announcers)-1 {
				s.send(tagAsk, 0, 0)
			}
			require.NoError(s, harness.Take(s.Side, "the message", verdicts), "announcer %d", i%len(announcers))
			s.tell()
		}
	}), using(func(s *side, w *remote) {
		for round := range rounds {
			data := harness.Payload(round, size(round))
			announcers[round%len(announcers)](s, func() {
				switch round / len(announcers) / len(sizes) {
				case 0:
					require.NoError(s, w.Put(s.Ctx, 0, data))
				case 1:
					w.PostPut(0, data)
				case 2:
					for at := 0; at < len(data); at += 4 * kib {
						w.PostPut(int64(at), data[at:min(at+4*kib, len(data))])
					}
				default:
					spindle.PostAccumulate(w, 0, spindle.OpReplace, decode[uint64](data))
				}
			})
			s.hear()
		}
		assert.NoError(s, w.Flush(s.Ctx))
	}))
}

func TestAHandlerMayPostAPutAndReplyBehindIt(t *testing.T) {
	const size = 3 * piece
	rounds := harness.Scaled(30, 2)
	play(t, scene{}, owning(size, func(s *side, w *window) {
		for round := range rounds {
			s.send(tagAsk, 0, round)
			s.recv(tagWritten, 0, 0)
			s.requireMessage(w.Bytes(), round, size)
		}
		s.tell()
	}), using(func(s *side, w *remote) {
		defer s.Node.Handle(tagged(tagAsk), func(m spindle.Message) {
			w.PostPut(0, harness.Payload(len(m.Data), size))
			assert.NoError(s, m.Reply(tagWritten, nil))
		})()
		s.hear()
	}))
}

func TestOperationsPassMessagesThatNobodyReceives(t *testing.T) {
	const count = 4000 // more than the smallest budget has envelopes for
	play(t, scene{Config: spindle.Config{ConnBudget: 256 * kib}}, func(s *side) {
		s.offerBoth(programSize)
		s.Await("done")
		for range count {
			s.recv(1, 1, 100)
		}
	}, func(s *side) {
		windows, requests := s.attachBoth(), make([]*spindle.Request, count)
		for i := range requests {
			requests[i] = s.Conn.PostSend(1, harness.Payload(1, 100))
		}
		s.requirePending(requests[count-1])
		for _, w := range windows {
			newProgram(s, w).run(20)
		}
		s.Signal("done")
		require.NoError(s, spindle.WaitAll(s.Ctx, requests...))
	})
}
