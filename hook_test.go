package spindle_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

// diary watches all kinds on one node.
type diary struct {
	t      *testing.T
	node   *spindle.Node
	events []spindle.HookEvent
}

func keepDiary(t *testing.T, node *spindle.Node) *diary {
	d := &diary{t: t, node: node}
	for _, kind := range spindle.HookKinds() {
		h, err := node.Hook(kind, func(ev spindle.HookEvent) { d.events = append(d.events, ev) })
		require.NoError(t, err)
		require.NoError(t, h.Activate())
	}
	return d
}

// take returns the events so far, without those of Flush. Nothing may be under way.
func (d *diary) take() (events []spindle.HookEvent) {
	require.NoError(d.t, d.node.FlushHooks(ctlContext(d.t)))
	for _, ev := range d.events {
		if ev.Op != "flush" {
			events = append(events, ev)
		}
	}
	d.events = nil
	return events
}

func story(events []spindle.HookEvent) string {
	var words []string
	for _, ev := range events {
		words = append(words, ev.Kind.String())
	}
	return strings.Join(words, " ")
}

// watchedPair is a sender and a receiver, each with a diary.
type watchedPair struct {
	out, in        *spindle.Conn
	sent, received *diary
}

func onWatchedPairs(t *testing.T, test func(t *testing.T, ctx context.Context, p watchedPair)) {
	ctlOnEachPlugin(t, func(t *testing.T, config spindle.Config) {
		a, b := ctlOpen(t, config), ctlOpen(t, config)
		out, in := ctlConnect(t, a, ctlListen(t, b))
		test(t, ctlContext(t), watchedPair{out, in, keepDiary(t, a), keepDiary(t, b)})
	})
}

const (
	finishing = "ReqTransferBegin ReqTransferEnd ReqComplete ReqNotify"
	unwanted  = "MsgArrived SearchPostedBegin MsgInsertUnexpected SearchPostedEnd"
	waiting   = "ReqActivate SearchUnexpectedBegin SearchUnexpectedEnd ReqInsertPosted"
)

func TestEventsOfAMessageThatComesFirstAreInPerusesOrder(t *testing.T) {
	onWatchedPairs(t, func(t *testing.T, ctx context.Context, p watchedPair) {
		require.NoError(t, p.out.Send(ctx, 7, []byte("abc")))
		require.NoError(t, p.out.Flush(ctx))
		sent := p.sent.take()
		require.Equal(t, "ReqActivate "+finishing, story(sent))
		for i, ev := range sent {
			require.Equal(t, spindle.HookEvent{Kind: ev.Kind, Time: ev.Time, Request: 1, Op: "send", Conn: p.out, Space: p.out.Space(), Rank: -1, Tag: 7, Len: 3}, ev)
			require.False(t, ev.Time.Before(sent[max(0, i-1)].Time))
		}
		require.Equal(t, unwanted, story(p.received.take()))

		_, err := p.received.node.Recv(ctx, spindle.AnyTag, make([]byte, 10))
		require.NoError(t, err)
		got := p.received.take()
		require.Equal(t, "ReqActivate SearchUnexpectedBegin ReqMatchUnexpected MsgRemoveUnexpected SearchUnexpectedEnd "+finishing, story(got))
		first, last := got[0], got[len(got)-1]
		require.Equal(t, spindle.HookEvent{Kind: first.Kind, Time: first.Time, Request: 1, Op: "recv", Space: p.in.Space(), Rank: -1, Ignore: spindle.AnyTag.Ignore, Len: 10}, first)
		require.Equal(t, spindle.HookEvent{Kind: last.Kind, Time: last.Time, Request: 1, Message: 1, Op: "recv", Conn: p.in, Space: p.in.Space(), Rank: -1, Tag: 7, Len: 3}, last)
	})
}

func TestEventsOfAReceiveThatComesFirstAreInPerusesOrder(t *testing.T) {
	onWatchedPairs(t, func(t *testing.T, ctx context.Context, p watchedPair) {
		r := p.in.PostRecv(spindle.AnyTag, make([]byte, 8<<20))
		require.Equal(t, waiting, story(p.received.take()))
		require.NoError(t, p.out.Send(ctx, 1, make([]byte, 8<<20)))
		require.NoError(t, spindle.WaitAll(ctx, r, r))
		transfer := "ReqTransferBegin( ReqTransferContinue)+ ReqTransferEnd ReqComplete ReqNotify$"
		require.Regexp(t, "^ReqActivate "+transfer, story(p.sent.take()))
		require.Regexp(t, "^MsgArrived SearchPostedBegin ReqRemovePosted MsgMatchPosted SearchPostedEnd "+transfer, story(p.received.take()))
	})
}

func TestACancelledReceiveLeavesThePostedQueueAndFails(t *testing.T) {
	onWatchedPairs(t, func(t *testing.T, _ context.Context, p watchedPair) {
		require.True(t, p.in.PostRecv(spindle.AnyTag, nil).Cancel())
		events := p.received.take()
		require.Equal(t, waiting+" ReqRemovePosted ReqComplete", story(events))
		require.True(t, events[len(events)-1].Failed)
	})
}

func TestEveryWayOfSendingAndReceivingTellsAWholeStory(t *testing.T) {
	const transfer = "ReqTransferBegin( ReqTransferContinue)* ReqTransferEnd ReqComplete ReqNotify$"
	ofSend := regexp.MustCompile("^ReqActivate " + transfer)
	ofRecv := regexp.MustCompile("^ReqActivate SearchUnexpectedBegin (ReqMatchUnexpected MsgRemoveUnexpected SearchUnexpectedEnd|SearchUnexpectedEnd ReqInsertPosted ReqRemovePosted MsgMatchPosted) " + transfer)
	ofMessage := regexp.MustCompile("^MsgArrived SearchPostedBegin (MsgMatchPosted SearchPostedEnd|MsgInsertUnexpected SearchPostedEnd( ReqMatchUnexpected)? MsgRemoveUnexpected)")
	onWatchedPairs(t, func(t *testing.T, ctx context.Context, p watchedPair) {
		const rounds = 120
		rng, handled := rand.New(rand.NewPCG(8, 8)), make(chan struct{}, 1)
		p.received.node.Handle(spindle.Match{Tag: 1}, func(spindle.Message) { handled <- struct{}{} })
		for range rounds {
			data, way := make([]byte, []int{0, 9, 2000, 300_000}[rng.IntN(4)]), rng.IntN(5)
			sent := make(chan error)
			go func(tag spindle.Tag, way int) { sent <- sendInSomeWay(ctx, p.out, tag, data, way) }(spindle.Tag(way), rng.IntN(6))
			var err error
			switch m := (spindle.Match{Tag: spindle.Tag(way)}); way {
			case 0:
				_, err = p.in.Recv(ctx, m, make([]byte, len(data)))
			case 1:
				ctlAwait(t, handled)
			case 2:
				_, err = p.in.RecvMessage(ctx, m)
			case 3:
				_, err = p.in.PostRecv(m, make([]byte, len(data))).Wait(ctx)
			default:
				var b spindle.Borrowed
				b, err = p.in.Borrow(ctx, m)
				b.Release()
			}
			require.NoError(t, err)
			require.NoError(t, ctlAwait(t, sent))
		}
		require.NoError(t, p.out.Flush(ctx))
		check := func(events []spindle.HookEvent, id func(spindle.HookEvent) uint64, whole *regexp.Regexp) int {
			stories := map[uint64][]spindle.HookEvent{}
			for _, ev := range events {
				if id(ev) != 0 {
					stories[id(ev)] = append(stories[id(ev)], ev)
				}
			}
			for _, events := range stories {
				require.Regexp(t, whole, story(events))
			}
			return len(stories)
		}
		request, received := func(ev spindle.HookEvent) uint64 { return ev.Request }, p.received.take()
		require.Equal(t, rounds, check(p.sent.take(), request, ofSend))
		require.Greater(t, check(received, request, ofRecv), rounds/2)
		require.Equal(t, rounds, check(received, func(ev spindle.HookEvent) uint64 { return ev.Message }, ofMessage))
	})
}

func sendInSomeWay(ctx context.Context, c *spindle.Conn, tag spindle.Tag, data []byte, way int) error {
	switch way {
	case 0:
		return c.SendSync(ctx, tag, data)
	case 1:
		return c.SendParts(ctx, tag, data[:len(data)/2], data[len(data)/2:])
	case 2:
		return spindle.WaitAll(ctx, c.PostSend(tag, data))
	case 3:
		loan, err := c.Loan(len(data))
		if err != nil {
			return err
		}
		return loan.Send(ctx, tag)
	case 4:
		if c.TrySend(tag, data) == nil {
			return nil
		}
	}
	return c.Send(ctx, tag, data)
}

func TestObservationComesAndGoesUnderTrafficAndLosesNoMessage(t *testing.T) {
	ctlOnEachPlugin(t, func(t *testing.T, config spindle.Config) {
		const rounds = 400
		a, b, ctx := ctlOpen(t, config), ctlOpen(t, config), ctlContext(t)
		out, in := ctlConnect(t, a, ctlListen(t, b))
		watching, stop := context.WithCancel(ctx)
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		for _, node := range []*spindle.Node{a, b} {
			var hooks []*spindle.Hook
			for _, kind := range []spindle.HookKind{spindle.ReqNotify, spindle.MsgRemoveUnexpected} {
				hooks = append(hooks, must(node.Hook(kind, func(ev spindle.HookEvent) { assert.False(t, ev.Failed, "%+v", ev) })))
			}
			running.Go(func() {
				for watching.Err() == nil {
					for _, h := range hooks {
						assert.NoError(t, errors.Join(h.Activate(), node.StartProfile(2)))
						node.Snapshot()
						assert.NoError(t, h.Deactivate())
						node.ResetProfile()
						node.StopProfile()
						node.Snapshot()
					}
				}
			})
		}
		size := func(i int) int { return []int{1, 9, 2000, 100_000}[i%4] }
		running.Go(func() {
			for i := range rounds {
				assert.NoError(t, sendInSomeWay(ctx, out, spindle.Tag(i), bytes.Repeat([]byte{byte(i)}, size(i)), i%7))
			}
		})
		buf := make([]byte, size(3))
		for i := range rounds {
			var st spindle.Status
			if i%3 == 0 {
				r := in.PostRecv(spindle.AnyTag, buf)
				st = must(r.Wait(ctx))
				r.Release()
			} else {
				st = must(b.Recv(ctx, spindle.AnyTag, buf))
			}
			require.Equal(t, []int{i, size(i)}, []int{int(st.Tag), st.N})
		}
		stop()
		running.Wait()
		require.False(t, out.Space().Observed() || in.Space().Observed())
	})
}

func TestKindsAreFoundByNumberAndByEitherName(t *testing.T) {
	require.Len(t, spindle.HookKinds(), 18)
	for _, kind := range spindle.HookKinds() {
		require.Equal(t, kind, must(spindle.HookKindByID(int(kind))))
		require.Equal(t, kind, must(spindle.HookKindByName(kind.String())))
		require.Equal(t, kind, must(spindle.HookKindByName(kind.PeruseName())))
	}
	require.Equal(t, spindle.ReqActivate, must(spindle.HookKindByName("PERUSE_COMM_REQ_ACTIVATE")))
	_, byName := spindle.HookKindByName("")
	_, byID := spindle.HookKindByID(19)
	require.ErrorIs(t, byName, spindle.ErrUnknownKind)
	require.ErrorIs(t, byID, spindle.ErrUnknownKind)

	var variables []string
	for _, s := range ctlOpen(t, spindle.Config{}).HookSettings() {
		variables = append(variables, s.Variable)
	}
	require.Subset(t, variables, []string{"SPINDLE_CONN_BUDGET", "SPINDLE_TCP_EAGER_LIMIT"})
	require.NotContains(t, variables, "SPINDLE_KEY")
}

func TestAHookIsCalledOnlyWhileActiveAndEachMisuseHasItsError(t *testing.T) {
	node, ctx := ctlOpen(t, spindle.Config{}), ctlContext(t)
	var texts []string
	collect := func(prefix string) func(spindle.HookEvent) {
		return func(ev spindle.HookEvent) { texts = append(texts, prefix+ev.Text) }
	}
	h, other := must(node.Hook(spindle.CustomEvent, collect("a"))), must(node.Hook(spindle.CustomEvent, collect("b")))
	require.Equal(t, spindle.CustomEvent, h.Kind())
	require.Same(t, node, h.Node())
	require.False(t, h.Active() || node.Space("").Observed())
	node.Emit(0, "1")
	require.NoError(t, h.Activate())
	require.NoError(t, other.Activate())
	node.Emit(0, "2")
	_, err := h.Callback()
	require.ErrorIs(t, err, spindle.ErrHookActive)
	require.ErrorIs(t, h.SetCallback(collect("c")), spindle.ErrHookActive)
	require.NoError(t, h.Deactivate())
	node.Emit(0, "3")
	require.NotNil(t, must(h.Callback()))
	require.ErrorIs(t, h.SetCallback(nil), spindle.ErrNilCallback)
	require.NoError(t, h.SetCallback(collect("c")))
	require.NoError(t, h.Activate())
	require.NoError(t, other.Release())
	node.Emit(0, "4")
	require.NoError(t, node.FlushHooks(ctx))
	require.Equal(t, []string{"a2", "b2", "b3", "c4"}, texts)
	for _, err := range []error{other.Activate(), other.Deactivate(), other.Release(), other.SetCallback(collect(""))} {
		require.ErrorIs(t, err, spindle.ErrHookReleased)
	}
	require.NoError(t, h.Deactivate())
	require.False(t, node.Space("").Observed(), "the fast paths are back")

	_, err = node.Hook(0, collect(""))
	require.ErrorIs(t, err, spindle.ErrUnknownKind)
	_, err = node.Hook(spindle.ReqActivate, nil)
	require.ErrorIs(t, err, spindle.ErrNilCallback)
	require.NoError(t, node.Close())
	_, err = node.Hook(spindle.ReqActivate, collect(""))
	require.ErrorIs(t, err, spindle.ErrClosed)
	require.ErrorIs(t, h.Activate(), spindle.ErrClosed)
}

func TestAHookSeesOnlyItsConnectionOrSpace(t *testing.T) {
	node, ctx := ctlOpen(t, spindle.Config{}), ctlContext(t)
	l := ctlListen(t, ctlOpen(t, spindle.Config{}))
	one, _ := ctlConnect(t, node, l)
	two, _ := ctlConnect(t, node, l)
	space := node.Space("s")
	var onConn, inSpace []spindle.Tag
	byConn := must(node.HookConn(space.On(one), spindle.ReqComplete, func(ev spindle.HookEvent) { onConn = append(onConn, ev.Tag) }))
	bySpace := must(node.HookSpace(space, spindle.ReqComplete, func(ev spindle.HookEvent) { inSpace = append(inSpace, ev.Tag) }))
	require.Same(t, one, byConn.Conn())
	require.Same(t, space, bySpace.Space())
	require.NoError(t, byConn.Activate())
	require.NoError(t, bySpace.Activate())
	for tag, c := range []*spindle.Conn{one, two, space.On(one), space.On(two)} {
		require.NoError(t, c.Send(ctx, spindle.Tag(tag), nil))
	}
	require.NoError(t, node.FlushHooks(ctx))
	require.Equal(t, [][]spindle.Tag{{0, 2}, {2, 3}}, [][]spindle.Tag{onConn, inSpace})

	one.Abort()
	space.Close()
	require.ErrorIs(t, byConn.Activate(), spindle.ErrClosed)
	require.ErrorIs(t, bySpace.Activate(), spindle.ErrClosed)
	require.ErrorIs(t, bySpace.Include(space), spindle.ErrClosed)
}

func TestASlowOrPanickingCallbackStopsNothingAndMissedEventsAreCounted(t *testing.T) {
	log, logger := newCtlLog()
	node, proceed, calls := ctlOpen(t, spindle.Config{Logger: logger}), make(chan struct{}), 0
	h := must(node.Hook(spindle.CustomEvent, func(ev spindle.HookEvent) {
		if calls++; ev.Tag == 0 {
			<-proceed
			panic("on purpose")
		}
	}))
	require.NoError(t, h.Activate())
	for tag := range spindle.Tag(1<<16 + 10) {
		node.Emit(tag, "")
	}
	close(proceed)
	require.NoError(t, node.Close())
	require.Equal(t, []int{1 << 16, 10}, []int{calls, int(h.Dropped())})
	require.Contains(t, ctlAwait(t, log), "on purpose")
}
