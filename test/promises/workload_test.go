package promises

// A seeded mix of every way to send and receive, checked for exactly-once and
// order. The seed fixes the choices; the scheduler adds its own.

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

// A workload's tag holds a class, the sending goroutine and a sequence number.
// Receives choose by the first two only.
const (
	classes, classBits    = 4, spindle.Tag(0x03)
	senders, senderBits   = 4, spindle.Tag(0x0c)
	senderShift, seqShift = 2, 4

	receivers    = 4
	maxPatience  = 200 * time.Microsecond
	workloadSize = announced
)

var sendsEach = scaled(1500, 100)

func sizeOf(tag spindle.Tag) int {
	r := random(int(tag))
	return r.IntN([]int{50, 50, 50, 500, 500, 10 * kib, 100 * kib, workloadSize}[r.IntN(8)])
}

func impatient(s *side, r *rand.Rand) context.Context {
	return within(s, harness.Patience(time.Duration(r.Int64N(int64(maxPatience)))))
}

// noEffect reports whether err says that a call neither sent nor took anything.
func noEffect(err error) bool {
	return isOneOf(err, []error{context.Canceled, context.DeadlineExceeded, spindle.ErrWouldBlock})
}

// sendRandomly returns the tags of the messages that it sent.
func sendRandomly(s *side, c *spindle.Conn, sender int) (sent []spindle.Tag) {
	r := random(-1 - sender)
	record := func(tag spindle.Tag, err error) {
		if !noEffect(err) {
			require.NoError(s, err)
			sent = append(sent, tag)
		}
	}
	pending := map[spindle.Tag]*spindle.Request{}
	settle := func() {
		for _, tag := range slices.Sorted(maps.Keys(pending)) {
			undone := r.IntN(3) == 0 && pending[tag].Cancel()
			err := outcome(s, pending[tag])
			require.Equal(s, undone, errors.Is(err, context.Canceled), "%v", err)
			record(tag, err)
			pending[tag].Release()
		}
		clear(pending)
	}
	for seq := range sendsEach {
		tag := spindle.Tag(seq<<seqShift | sender<<senderShift | r.IntN(classes))
		data := harness.Payload(int(tag), sizeOf(tag))
		switch r.IntN(8) {
		case 0:
			record(tag, c.Send(impatient(s, r), tag, data))
		case 1:
			cut := r.IntN(len(data) + 1)
			record(tag, c.SendParts(s.Ctx, tag, data[:cut], data[cut:]))
		case 2:
			record(tag, c.TrySend(tag, data))
		case 3:
			pending[tag] = c.PostSendSync(tag, data)
		case 4, 5:
			pending[tag] = c.PostSend(tag, data)
		default:
			record(tag, c.Send(s.Ctx, tag, data))
		}
		if len(pending) == 16 {
			settle()
		}
	}
	settle()
	return sent
}

// receipt is a receive that got a message, between two ticks of a logical clock.
type receipt struct {
	match      spindle.Match
	start, end int64
}

type ledger struct {
	clock atomic.Int64
	sync.Mutex
	receipts map[spindle.Tag]receipt
}

func (l *ledger) count() int {
	l.Lock()
	defer l.Unlock()
	return len(l.receipts)
}

func (l *ledger) receiveRandomly(s *side, r *rand.Rand, conns []*spindle.Conn, buf []byte) {
	from := []receiver{conns[0], conns[1], s.Node, s.Node}[r.IntN(4)]
	heeded := []spindle.Tag{0, 0, 1, classBits, senderBits, classBits | senderBits}[r.IntN(6)]
	match := spindle.Match{Tag: spindle.Tag(r.Uint64()), Ignore: ^heeded}
	if r.IntN(10) == 0 {
		buf = buf[:r.IntN(100)]
	}

	var status spindle.Status
	var err error
	start := l.clock.Add(1)
	switch r.IntN(4) {
	case 0:
		var m spindle.Message
		m, err = from.RecvMessage(impatient(s, r), match)
		buf, status = m.Data, spindle.Status{Conn: m.Conn, Tag: m.Tag, N: len(m.Data), Len: len(m.Data)}
	case 1:
		status, err = from.Recv(impatient(s, r), match, buf)
	default:
		request := from.PostRecv(match, buf)
		spin(time.Duration(r.IntN(5000)))
		undone := request.Cancel()
		// One that was matched ends without effect too, if its message is withdrawn.
		if status, err = request.Wait(s.Ctx); undone {
			require.ErrorIs(s, err, context.Canceled)
		}
		require.NoError(s, s.Ctx.Err())
		request.Release()
	}
	end := l.clock.Add(1)
	if noEffect(err) {
		return
	}

	tag, size := status.Tag, sizeOf(status.Tag)
	if size > len(buf) {
		require.ErrorIs(s, err, spindle.ErrTruncated)
	} else {
		require.NoError(s, err)
	}
	require.True(s, status.Len == size && status.N == min(size, len(buf)), "tag %#x: %d of %d, sent %d", tag, status.N, status.Len, size)
	require.NoError(s, harness.Check(buf[:status.N], int(tag)))
	require.Zero(s, (tag^match.Tag)&heeded, "the tag does not fit the mask")
	require.True(s, status.Conn == conns[tag&senderBits>>senderShift%2] && (from == s.Node || from == status.Conn), "wrong connection")

	l.Lock()
	defer l.Unlock()
	_, twice := l.receipts[tag]
	require.False(s, twice, "tag %#x was received twice", tag)
	l.receipts[tag] = receipt{match, start, end}
}

// checkOrder fails if a receive ended with one message while an earlier one of
// the same sender, which it could have had, went to a receive not yet started.
func (l *ledger) checkOrder(s *side) {
	var latestStart [senders][classes]int64
	for _, tag := range slices.Sorted(maps.Keys(l.receipts)) {
		got, earlier := l.receipts[tag], &latestStart[tag&senderBits>>senderShift]
		for class, start := range earlier {
			fits := (spindle.Tag(class)^got.match.Tag)&classBits&^got.match.Ignore == 0
			require.False(s, fits && start > got.end, "tag %#x overtook a message of class %d", tag, class)
		}
		earlier[tag&classBits] = max(earlier[tag&classBits], got.start)
	}
}

func TestARandomWorkloadIsReceivedExactlyOnceAndInOrder(t *testing.T) {
	for name, budget := range map[string]int{"default budget": 0, "least budget": minBudget} {
		t.Run(name, func(t *testing.T) {
			scene{Config: spindle.Config{ConnBudget: budget}}.Run(t, func(s *side) {
				s.Logf("seed %d", *seed)
				conns := []*spindle.Conn{s.Conn, s.Connect()}
				l := &ledger{receipts: map[spindle.Tag]receipt{}}
				ctx, stop := context.WithCancel(s.Ctx)
				defer stop()
				for g := range receivers {
					s.Go(func() {
						for r, buf := random(-100-g), make([]byte, workloadSize); ctx.Err() == nil; {
							l.receiveRandomly(s, r, conns, buf)
						}
					})
				}
				sent := harness.Hear[[]spindle.Tag](s.Line, "sent")
				s.Until("every message", func() bool { return l.count() >= len(sent) })
				stop()
				s.Wait()

				s.Logf("%d of %d sends took effect", len(sent), senders*sendsEach)
				assert.True(s, slices.Equal(sent, slices.Sorted(maps.Keys(l.receipts))), "sent and received differ")
				l.checkOrder(s)
				assertNothingQueued(s, s.Node)
				for _, c := range conns {
					assert.Zero(s, c.Stats().UnmatchedBytes)
				}
			}, func(s *side) {
				conns := []*spindle.Conn{s.Conn, s.Connect()}
				sent := make([][]spindle.Tag, senders)
				for g := range senders {
					s.Go(func() { sent[g] = sendRandomly(s, conns[g%2], g) })
				}
				s.Wait()
				for _, c := range conns {
					require.NoError(s, c.Flush(s.Ctx))
				}
				harness.Tell(s.Line, "sent", slices.Sorted(slices.Values(slices.Concat(sent...))))
			})
		})
	}
}
