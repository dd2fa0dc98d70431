package onesided

import (
	"context"
	"math"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

const (
	loanBudget = mib
	// newBuffers is how many may be shared before the peer has answered.
	newBuffers = 16
)

var (
	thrifty   = scene{Config: spindle.Config{LoanBudget: loanBudget}}
	loanSizes = []int{0, 1, kib - 1, kib, 4*kib + 1, piece, 300 * kib, loanBudget + 1}
)

// loan returns one that holds the message with that id.
func (s *side) loan(id, size int) spindle.Loan {
	loan := must(s.Conn.Loan(size))(s)
	require.Equal(s, size, len(loan.Data))
	harness.Fill(loan.Data, id)
	return loan
}

func (s *side) lend(tag spindle.Tag, id, size int) {
	require.NoError(s, s.loan(id, size).Send(s.Ctx, tag), "loan %d of %d bytes", id, size)
}

func (s *side) borrow(tag spindle.Tag, id, size int) spindle.Borrowed {
	b := must(s.Conn.Borrow(s.Ctx, tagged(tag)))(s)
	s.requireMessage(b.Data, id, size)
	return b
}

// shares says whether a loan of that size is shared, within the limits.
func (s *side) shares(size int) bool { return s.Plugin.Name == "shm" && size >= kib }

// takers are the ways to receive a message with tag 1. Each calls ready when the
// message may be sent.
var takers = []func(s *side, size int, ready func()) []byte{
	func(s *side, size int, ready func()) []byte {
		buf := make([]byte, size+1)
		ready()
		return buf[:must(s.Conn.Recv(s.Ctx, tagged(1), buf))(s).N]
	},
	func(s *side, size int, ready func()) []byte {
		buf := make([]byte, size)
		r := s.Node.PostRecv(tagged(1), buf)
		ready()
		return buf[:must(r.Wait(s.Ctx))(s).Len]
	},
	func(s *side, size int, ready func()) []byte {
		ready()
		assert.Equal(s, spindle.Status{Conn: s.Conn, Tag: 1, Len: size}, must(s.Conn.Probe(s.Ctx, tagged(1)))(s))
		return must(s.Node.RecvMessage(s.Ctx, tagged(1)))(s).Data
	},
	func(s *side, _ int, ready func()) []byte {
		ready()
		return keep(s, must(s.Conn.Borrow(s.Ctx, tagged(1)))(s))
	},
	func(s *side, _ int, ready func()) []byte {
		ready()
		must(s.Node.Probe(s.Ctx, tagged(1)))(s)
		return keep(s, must(s.Node.Borrow(s.Ctx, tagged(1)))(s))
	},
	func(s *side, _ int, ready func()) []byte { return handle(s, func() {}, ready) },
	func(s *side, _ int, ready func()) []byte {
		return handle(s, func() {
			ready()
			must(s.Conn.Probe(s.Ctx, tagged(1)))(s)
		}, func() {})
	},
}

func keep(s *side, b spindle.Borrowed) []byte {
	defer b.Release()
	assert.Same(s, s.Conn, b.Conn)
	assert.EqualValues(s, 1, b.Tag)
	return slices.Clone(b.Data)
}

func handle(s *side, before, after func()) []byte {
	got := make(chan []byte, 1)
	before()
	defer s.Node.Handle(tagged(1), func(m spindle.Message) { got <- slices.Clone(m.Data) })()
	after()
	return harness.Take(s.Side, "the handler", got)
}

func TestEveryKindOfReceiveTakesALoanAndBorrowTakesAnyMessage(t *testing.T) {
	each := func(f func(id, size, taker int, loaned bool)) {
		for i, size := range loanSizes {
			for taker := range takers {
				f(i+taker, size, taker, true)
			}
			f(i, size, 3, false)
			f(i, size, 4, false)
		}
	}
	play(t, thrifty, func(s *side) {
		each(func(id, size, taker int, _ bool) { s.requireMessage(takers[taker](s, size, s.tell), id, size) })
	}, func(s *side) {
		each(func(id, size, _ int, loaned bool) {
			if s.hear(); loaned {
				s.lend(1, id, size)
			} else {
				s.send(1, id, size)
			}
		})
	})
}

func TestLoansKeepTheirPlaceAmongMessagesAndTheirSpace(t *testing.T) {
	count := harness.Scaled(200, 30)
	size := func(id int) int { return loanSizes[id%(len(loanSizes)-1)] }
	play(t, thrifty, func(s *side) {
		s.recv(1, 1, 0)
		space := s.Node.Space(otherSpace)
		for id := range count {
			b := must(space.Borrow(s.Ctx, spindle.AnyTag))(s)
			require.EqualValues(s, id, b.Tag)
			s.requireMessage(b.Data, id, size(id))
			if id == count-1 {
				require.NoError(s, b.Reply(2, nil))
			}
			b.Release()
		}
	}, func(s *side) {
		s.send(1, 1, 0)
		c, r := s.Conn, random(0)
		s.Conn = s.Node.Space(otherSpace).On(c)
		for id := range count {
			[]func(spindle.Tag, int, int){s.send, s.lend}[r.IntN(2)](spindle.Tag(id), id, size(id))
		}
		s.recv(2, 0, 0)
	})
}

func TestASharedLoanIsNotCopied(t *testing.T) {
	playOnPlugins(t, thrifty, func(s *side) {
		for id, size := range loanSizes {
			b := s.borrow(1, id, size)
			assert.Equal(s, s.shares(size), b.Shared(), "%d bytes", size)
			s.tell()
			s.hear()
			if b.Shared() {
				s.requireMessage(b.Data, id+1, size)
			}
			b.Release()
			s.tell()
		}
	}, func(s *side) {
		for id, size := range loanSizes {
			loan := s.loan(id, size)
			shared := loan.Shared()
			assert.Equal(s, s.shares(size), shared, "%d bytes", size)
			require.NoError(s, loan.Send(s.Ctx, 1))
			if s.hear(); shared {
				// A program must not do this; here it shows that both see one buffer.
				harness.Fill(loan.Data, id+1)
			}
			s.tell()
			s.hear()
		}
	})
}

func TestPastItsLimitsALoanIsPrivateUntilBuffersComeBack(t *testing.T) {
	for name, c := range map[string]struct{ budget, size, shared int }{
		"budget":  {loanBudget, loanBudget / 4, 4},
		"buffers": {0, kib, 256},
	} {
		t.Run(name, func(t *testing.T) {
			count := c.shared + 3
			playOnPlugins(t, scene{Config: spindle.Config{LoanBudget: c.budget}}, func(s *side) {
				for range 2 {
					var held []spindle.Borrowed
					for id := range count {
						held = append(held, s.borrow(1, id, c.size))
					}
					for id, b := range held {
						s.requireMessage(b.Data, id, c.size)
						b.Release()
					}
					s.tell()
				}
			}, func(s *side) {
				for range 2 {
					var loans []spindle.Loan
					for id := range count {
						loans = append(loans, s.loan(id, c.size))
						require.Equal(s, s.shares(c.size) && id < c.shared, loans[id].Shared(), "loan %d", id)
						if id%newBuffers == newBuffers-1 {
							s.send(2, 0, 0)
							require.NoError(s, s.Conn.Flush(s.Ctx))
						}
					}
					for _, loan := range loans {
						require.NoError(s, loan.Send(s.Ctx, 1))
					}
					s.hear()
				}
			})
		})
	}
}

func TestALoanMayBeCutShortAndSoMayItsReceive(t *testing.T) {
	cuts := []int{0, 1, 5000, piece - 1}
	play(t, scene{}, func(s *side) {
		for id, size := range cuts {
			s.borrow(1, id, size).Release()
			buf := make([]byte, size)
			status, err := s.Conn.Recv(s.Ctx, tagged(2), buf)
			assert.ErrorIs(s, err, spindle.ErrTruncated)
			assert.Equal(s, spindle.Status{Conn: s.Conn, Tag: 2, N: size, Len: piece}, status)
			s.requireMessage(buf, id, size)
		}
	}, func(s *side) {
		for id, size := range cuts {
			loan := s.loan(id, piece)
			loan.Data = loan.Data[:size]
			require.NoError(s, loan.Send(s.Ctx, 1))
			s.lend(2, id, piece)
		}
	})
}

func TestALoanEndsOnceAndAStaleOneHarmsNoOther(t *testing.T) {
	sizes := []int{8, 8 * kib}
	playOnPlugins(t, scene{}, func(s *side) {
		for _, size := range sizes {
			stale := s.borrow(1, 1, size)
			stale.Release()
			stale.Release()
			s.tell()
			held := []spindle.Borrowed{s.borrow(1, 2, size), s.borrow(1, 3, size)}
			stale.Release()
			s.tell()
			s.borrow(1, 4, size).Release()
			for i, b := range held {
				s.requireMessage(b.Data, 2+i, size)
				b.Release()
			}
		}
		s.hear()
		assert.ErrorIs(s, errorOf(s.Conn.TryProbe(spindle.AnyTag)), spindle.ErrWouldBlock)
		spindle.Borrowed{}.Release()
	}, func(s *side) {
		for _, size := range sizes {
			released := s.loan(0, size)
			released.Release()
			released.Release()
			sent := s.loan(1, size)
			require.NoError(s, sent.Send(s.Ctx, 1))
			s.hear()
			second := s.loan(2, size)
			for _, stale := range []spindle.Loan{released, sent} {
				assert.Error(s, stale.Send(s.Ctx, 9), "a loan that has ended")
				stale.Release()
			}
			third := s.loan(3, size)
			require.NoError(s, second.Send(s.Ctx, 1))
			require.NoError(s, third.Send(s.Ctx, 1))
			s.hear()
			s.lend(1, 4, size)
		}
		s.tell()
		spindle.Loan{}.Release()
	})
}

func TestALoanThatIsMisusedIsAnErrorAndStaysTheCallers(t *testing.T) {
	playOnPlugins(t, scene{}, func(s *side) {
		s.requireMessage(must(s.Conn.RecvMessage(s.Ctx, spindle.AnyTag))(s).Data, 1, 8*kib)
		s.requireMessage(must(s.Conn.RecvMessage(s.Ctx, spindle.AnyTag))(s).Data, 1, 8)
	}, func(s *side) {
		assert.Error(s, errorOf(s.Conn.Loan(-1)))
		assert.ErrorIs(s, errorOf(s.Conn.Loan(spindle.MaxMessage+1)), spindle.ErrTooLarge)
		assert.ErrorIs(s, errorOf(s.Conn.Loan(math.MaxInt)), spindle.ErrTooLarge)
		assert.Error(s, spindle.Loan{}.Send(s.Ctx, 1))
		for _, size := range []int{8 * kib, 8} {
			loan := s.loan(1, size)
			for _, other := range [][]byte{make([]byte, size), loan.Data[1:]} {
				replaced := loan
				replaced.Data = other
				assert.Error(s, replaced.Send(s.Ctx, 1), "a loan whose Data was replaced")
			}
			require.NoError(s, loan.Send(s.Ctx, 1))
		}
	})
}

func TestBorrowAllocatesNoMoreThanMaxAllocAndHonoursItsContext(t *testing.T) {
	const size = 200 * kib
	playOnPlugins(t, scene{Config: spindle.Config{MaxAlloc: size - 1}}, func(s *side) {
		assert.ErrorIs(s, errorOf(s.Conn.Borrow(s.within(time.Millisecond), tagged(1))), context.DeadlineExceeded)
		s.tell()
		buf := make([]byte, size)
		for _, shared := range []bool{false, s.shares(size)} {
			if shared {
				s.borrow(1, 1, size).Release()
				continue
			}
			assert.ErrorIs(s, errorOf(s.Conn.Borrow(s.Ctx, tagged(1))), spindle.ErrTooLarge)
			s.requireMessage(buf[:must(s.Conn.Recv(s.Ctx, tagged(1), buf))(s).N], 1, size)
		}
	}, func(s *side) {
		s.hear()
		s.send(1, 1, size)
		s.lend(1, 1, size)
	})
}

func TestLoansInEveryStateSurviveASuspension(t *testing.T) {
	const size = 40 * kib
	play(t, scene{}, func(s *side) {
		held := s.borrow(1, 1, size)
		s.tell()
		s.Await("suspended")
		s.requireMessage(held.Data, 1, size)
		held.Release()
		s.resume()
		for id := 2; id <= 5; id++ {
			s.borrow(1, id, size).Release()
		}
		s.tell()
		b := s.borrow(1, 6, size)
		assert.Equal(s, s.shares(size), b.Shared())
		b.Release()
	}, func(s *side) {
		s.lend(1, 1, size)
		s.lend(1, 2, size) // stays unmatched
		refused, unsent := s.loan(3, size), s.loan(4, size)
		s.hear()
		s.suspend()
		assert.ErrorIs(s, refused.Send(s.within(time.Millisecond), 1), context.DeadlineExceeded)
		meanwhile := s.loan(5, size)
		s.Signal("suspended")
		for _, loan := range []spindle.Loan{refused, unsent, meanwhile} {
			require.NoError(s, loan.Send(s.Ctx, 1))
		}
		s.hear()
		s.lend(1, 6, size)
	})
}

func TestLoanedAndBorrowedDataOutliveTheNode(t *testing.T) {
	const size = 40 * kib
	play(t, scene{}, func(s *side) {
		held := []spindle.Borrowed{s.borrow(1, 1, size)}
		s.tell()
		s.Await("closed")
		held = append(held, s.borrow(1, 2, size))
		require.NoError(s, s.Node.Close()) // with the third unread
		runtime.GC()
		for i, b := range held {
			s.requireMessage(b.Data, 1+i, size)
			b.Release()
		}
	}, func(s *side) {
		for id := 1; id <= 3; id++ {
			s.lend(1, id, size)
		}
		unsent := s.loan(4, size)
		defer unsent.Release()
		s.hear()
		require.NoError(s, s.Conn.Close())
		assert.ErrorIs(s, unsent.Send(s.Ctx, 1), spindle.ErrClosed)
		runtime.GC()
		s.requireMessage(unsent.Data, 4, size)
		clear(unsent.Data)
		s.Signal("closed")
	})
}

func TestBorrowedDataOutlivesAKilledLender(t *testing.T) {
	const size = 300 * kib
	play(t, scene{Apart: true}, func(s *side) {
		held := s.borrow(1, 1, size)
		defer held.Release()
		own := s.loan(2, size)
		defer own.Release()
		s.Peers[0].Kill()
		assert.ErrorIs(s, errorOf(s.Conn.Borrow(s.Ctx, tagged(1))), spindle.ErrPeerLost)
		assert.ErrorIs(s, own.Send(s.Ctx, 1), spindle.ErrPeerLost)
		s.requireMessage(held.Data, 1, size)
		s.requireMessage(own.Data, 2, size)
	}, func(s *side) {
		s.lend(1, 1, size)
		s.AwaitKill()
	})
}

func TestALoanReusesItsOnlyBufferWhenTheBudgetIsJustShortOfTwo(t *testing.T) {
	const rounds, size = 5, piece - 100
	playOnPlugins(t, scene{Only: []string{"shm"}, Config: spindle.Config{LoanBudget: 2*piece - 1}}, func(s *side) {
		for id := range rounds {
			b := s.borrow(1, id, size)
			assert.True(s, b.Shared(), "loan %d", id)
			b.Release()
			s.tell()
		}
	}, func(s *side) {
		for id := range rounds {
			s.lend(1, id, size)
			s.hear()
		}
	})
}
