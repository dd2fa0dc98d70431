package onesided

// Large messages, which a card reads from their sender's buffer.

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/test/internal/card"
	"github.com/spindle-go/spindle/test/internal/harness"
)

const (
	readFrom = 32 * kib
	maxRead  = 64 * kib
	// large takes more reads than are offered at once, and is above tight's budget.
	large = 11*maxRead + readFrom + 7
)

var (
	reader = card.Options{MaxBytes: maxRead, ReadFrom: readFrom}
	// In tight, a large message stays with its sender until it is matched.
	tight = scene{Config: spindle.Config{ConnBudget: 256 * kib}}
)

func (s *side) bytesRead() int { return s.card.Counts().Bytes[plugins.Read] }

// sendAndSpoil reuses its buffer as soon as it may.
func (s *side) sendAndSpoil(id, size int) error {
	data := slices.Clone(harness.Payload(id, size))
	defer clear(data)
	return s.Conn.Send(s.Ctx, 1, data)
}

// requireNoRegion is for a sender whose call has just returned.
func (s *side) requireNoRegion() {
	require.Zero(s, s.card.Counts().Live, "Regions that outlive their send")
}

func TestALargeMessageIsReadStraightFromItsSendersBuffer(t *testing.T) {
	sizes := append(around(1, readFrom, maxRead, 4*maxRead, 5*maxRead), large)
	playOnCard(t, scene{}, reader, func(s *side) {
		for id, size := range sizes {
			before, buf := s.bytesRead(), make([]byte, size)
			r := s.Conn.PostRecv(tagged(1), buf)
			s.tell()
			s.requireMessage(buf[:must(r.Wait(s.Ctx))(s).N], id, size)
			if read := s.bytesRead() - before; size < readFrom {
				assert.Zero(s, read, "of %d bytes", size)
			} else {
				// A last piece below ReadFrom may go in frames.
				assert.InDelta(s, size, read, float64(size%maxRead%readFrom))
			}
		}
	}, func(s *side) {
		for id, size := range sizes {
			s.hear()
			require.NoError(s, s.sendAndSpoil(id, size))
			s.requireNoRegion()
		}
	})
}

func TestAMessageThatIsMatchedLateIsReadUnlessTheBudgetHasTakenIt(t *testing.T) {
	for name, c := range map[string]struct {
		scene scene
		read  int
	}{"at the sender": {tight, large}, "in the budget": {scene{}, 0}} {
		t.Run(name, func(t *testing.T) {
			playOnCard(t, c.scene, reader, func(s *side) {
				s.Await("waited")
				s.recv(1, 1, large)
				assert.Equal(s, c.read, s.bytesRead())
			}, func(s *side) {
				r := s.Conn.PostSend(1, harness.Payload(1, large))
				if c.read == 0 {
					require.NoError(s, s.outcome(r))
				} else {
					s.requirePending(r)
				}
				s.requireNoRegion()
				s.Signal("waited")
				require.NoError(s, s.outcome(r))
			})
		})
	}
}

func TestAReceiveMayComeAtAnyMomentOfAPullIntoTheBudget(t *testing.T) {
	const rounds = 60
	playOnCard(t, scene{}, reader, func(s *side) {
		r, buf := random(0), make([]byte, large)
		for id := range rounds {
			size := []int{large, large, 3*maxRead + 1, 1}[id%4]
			s.tell()
			must(s.Conn.Probe(s.Ctx, tagged(1)))(s)
			dawdle(r)
			status, err := s.Conn.Recv(s.Ctx, tagged(1), buf[:size])
			require.True(s, size == large && err == nil || errors.Is(err, spindle.ErrTruncated), "%v", err)
			s.requireMessage(buf[:status.N], id, size)
		}
	}, func(s *side) {
		for id := range rounds {
			s.hear()
			require.NoError(s, s.sendAndSpoil(id, large))
			s.requireNoRegion()
		}
	})
}

func TestATruncatedReceiveReadsNoMoreThanItHasRoomFor(t *testing.T) {
	sizes := []int{0, 1, readFrom, maxRead + 1, large - 1}
	playOnCard(t, tight, reader, func(s *side) {
		for id, size := range sizes {
			before, buf := s.bytesRead(), make([]byte, large)
			status, err := s.Conn.Recv(s.Ctx, tagged(1), buf[:size])
			assert.ErrorIs(s, err, spindle.ErrTruncated)
			assert.Equal(s, spindle.Status{Conn: s.Conn, Tag: 1, N: size, Len: large}, status)
			s.requireSame(slices.Concat(harness.Payload(id, size), make([]byte, large-size)), buf, "a buffer of %d bytes", size)
			assert.LessOrEqual(s, s.bytesRead()-before, size)
		}
	}, func(s *side) {
		for id := range sizes {
			require.NoError(s, s.sendAndSpoil(id, large))
			s.requireNoRegion()
		}
	})
}

func TestAWithdrawnMessageIsNeverRead(t *testing.T) {
	const rounds = 100
	playOnCard(t, tight, reader, func(s *side) {
		buf := make([]byte, large)
		var got []int
		for {
			status := must(s.Conn.Recv(s.Ctx, spindle.AnyTag, buf))(s)
			if status.Tag == tagStep {
				break
			}
			s.requireMessage(buf[:status.N], int(status.Tag), large)
			got = append(got, int(status.Tag))
		}
		assert.Equal(s, harness.Hear[[]int](s.Line, "sent"), got)
		assert.Equal(s, len(got)*large, s.bytesRead())
	}, func(s *side) {
		r, data := random(0), make([]byte, large)
		var sent []int
		for id := range rounds {
			harness.Fill(data, id)
			err := s.withDeadline(r, func(ctx context.Context) error { return s.Conn.Send(ctx, spindle.Tag(id), data) })
			if s.requireNoRegion(); err == nil {
				sent = append(sent, id)
			} else {
				require.ErrorIs(s, err, context.DeadlineExceeded)
			}
		}
		s.tell()
		harness.Tell(s.Line, "sent", sent)
	})
}

func TestASendThatIsBeingReadCannotBeCancelled(t *testing.T) {
	playOnCard(t, tight, reader, func(s *side) { s.recv(1, 1, large) }, func(s *side) {
		s.card.Stall(1)
		r := s.Conn.PostSend(1, harness.Payload(1, large))
		s.Until("the first read", func() bool { return s.bytesRead() > 0 })
		assert.False(s, r.Cancel())
		s.requirePending(r)
		assert.LessOrEqual(s, s.card.Counts().Live, 4)
		s.card.Mend()
		require.NoError(s, s.outcome(r))
	})
}

func TestAMessageInPartsArrivesWhole(t *testing.T) {
	layouts := [][]int{
		{8, large}, {large, 8}, {0, maxRead, 0, 0, maxRead + 1, 1, 3 * maxRead, 0}, slices.Repeat([]int{700}, 300), slices.Repeat([]int{readFrom}, 9),
	}
	total := func(layout []int) (size int) {
		for _, n := range layout {
			size += n
		}
		return size
	}
	playOnCard(t, tight, reader, func(s *side) {
		for id, layout := range layouts {
			s.recv(1, id, total(layout))
		}
		assert.Positive(s, s.bytesRead())
	}, func(s *side) {
		for id, layout := range layouts {
			rest := harness.Payload(id, total(layout))
			var parts [][]byte
			for _, n := range layout {
				parts, rest = append(parts, slices.Clone(rest[:n])), rest[n:]
			}
			require.NoError(s, s.Conn.SendParts(s.Ctx, 1, parts...))
			s.requireNoRegion()
		}
	})
}

func TestManyLargeMessagesCrossEachOtherAndAWindowsOperations(t *testing.T) {
	const count = 30
	size := func(id int) int { return []int{large, 8, readFrom, 3 * maxRead}[id%4] }
	both := func(s *side) {
		own := s.offer(s.open(exposed, programSize, everything))
		p := newProgram(s, s.attach())
		var sends []*spindle.Request
		for id := range count {
			sends = append(sends, s.Conn.PostSend(spindle.Tag(id), harness.Payload(id, size(id))))
			s.Go(func() { s.recv(spindle.Tag(id), id, size(id)) })
		}
		p.run(100)
		require.NoError(s, spindle.WaitAll(s.Ctx, sends...))
		s.Wait()
		s.Sync("done")
		require.NoError(s, own.Close())
	}
	playOnCard(t, scene{}, card.Options{MaxBytes: maxRead, Depth: 3}, both, both)
}

func TestATransferGoesOnInFramesWhereverTheCardFails(t *testing.T) {
	spared := []int{0, 1, 3, 4, 5, 11}
	for name, fail := range map[string]func(*card.Plugin, int){"Register": (*card.Plugin).FailRegister, "Post": (*card.Plugin).FailPost} {
		t.Run(name, func(t *testing.T) {
			playOnCard(t, tight, reader, func(s *side) {
				for id := range spared {
					s.recv(1, id, large)
					s.recv(1, id, large)
				}
			}, func(s *side) {
				for id, after := range spared {
					before := s.card.Counts()
					fail(s.card, after)
					require.NoError(s, s.sendAndSpoil(id, large))
					s.requireNoRegion()
					assert.Greater(s, s.card.Counts().Refused, before.Refused)

					s.card.Mend()
					read := s.bytesRead()
					require.NoError(s, s.sendAndSpoil(id, large))
					assert.Equal(s, read+large, s.bytesRead(), "the next message is read again")
				}
			})
		})
	}
}

// midTransfer plays a large message that the card stalls halfway. One side then
// acts; the card goes on a moment later. Each side's buffer is unmapped as soon as
// its request completes, so that a late access crashes.
func midTransfer(t *testing.T, bySender bool, act func(*side), sent, received func(*side, error)) {
	role := func(sender bool, judge func(*side, error)) func(*side) {
		return func(s *side) {
			buf, free := s.Reserve(large)
			var r *spindle.Request
			if sender {
				s.card.Stall(5)
				harness.Fill(buf, 1)
				r = s.Conn.PostSend(1, buf)
			} else {
				r = s.Conn.PostRecv(tagged(1), buf)
			}
			s.Until("five reads", func() bool { return s.bytesRead() == 5*maxRead && s.card.Counts().Posted[plugins.Read] > 5 })
			s.Sync("stalled")
			if sender == bySender {
				s.Go(func() { act(s) })
				s.Go(func() {
					<-s.within(moment).Done()
					s.card.Mend()
				})
			}
			err := s.outcome(r)
			if sender {
				s.requireNoRegion()
			} else if err == nil {
				s.requireMessage(buf, 1, large)
			}
			free()
			judge(s, err)
			s.Wait()
			s.Sync("over")
		}
	}
	playRoughlyOnCard(t, tight, reader, role(false, received), role(true, sent))
}

func succeeds(s *side, err error) { assert.NoError(s, err) }

func fails(want error) func(*side, error) {
	return func(s *side, err error) { assert.ErrorIs(s, err, want) }
}

func TestNoBufferIsTouchedAfterATransferThatEndsMidway(t *testing.T) {
	abort := func(s *side) { s.Conn.Abort() }
	closeConn := func(s *side) { assert.NoError(s, s.Conn.Close()) }
	pause := func(s *side) {
		s.suspend()
		s.Until("the Regions to close", func() bool { return s.card.Counts().Live == 0 })
		s.resume()
	}
	// A transfer that has begun may finish while its receiver closes.
	closedOrDone := func(s *side, err error) {
		if err != nil {
			assert.ErrorIs(s, err, spindle.ErrClosed)
		}
	}
	for name, c := range map[string]struct {
		bySender       bool
		act            func(*side)
		sent, received func(*side, error)
	}{
		"sender aborts":     {true, abort, fails(spindle.ErrClosed), fails(spindle.ErrPeerLost)},
		"receiver aborts":   {false, abort, fails(spindle.ErrPeerLost), fails(spindle.ErrClosed)},
		"sender closes":     {true, closeConn, succeeds, succeeds},
		"receiver closes":   {false, closeConn, closedOrDone, closedOrDone},
		"sender suspends":   {true, pause, succeeds, succeeds},
		"receiver suspends": {false, pause, succeeds, succeeds},
	} {
		t.Run(name, func(t *testing.T) { midTransfer(t, c.bySender, c.act, c.sent, c.received) })
	}
}
