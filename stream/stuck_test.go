package stream

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

func TestWritesAboveTheEagerLimitLeaveThoughNobodyReads(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, config spindle.Config) {
		config.EagerLimits = map[string]int{config.Plugins[0]: minChunkBytes}
		r := newRig(t, config)
		r.client = open(t, spindle.Config{Plugins: config.Plugins, ConnBudget: leastBudget})
		want := pattern(firstWindowBytes)
		var stalled []*Conn
		for range 3 {
			a, b := r.pair(t)
			write(t, b, want)
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			require.NoError(t, b.Carrier().Flush(ctx))
			cancel()
			stalled = append(stalled, a)
		}
		require.NoError(t, r.server.Close())
		for _, a := range stalled {
			expect(t, a, want)
		}
	})
}

func TestTheLastMessagePassesAFullBudgetThoughTheNodeClosesAtOnce(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, config spindle.Config) {
		config.ConnBudget = leastBudget
		r := newRig(t, config)
		a, b := r.pair(t)
		// Write would ask for a sweep before it returned.
		sent := fill(t, a.session.lane, a.id.tag(kindData))
		require.NoError(t, a.Close())
		require.NoError(t, r.client.Close())
		n, err := io.Copy(io.Discard, b)
		require.NoError(t, err)
		assert.EqualValues(t, sent, n)
	})
}

func TestALateAnswerIsHeardThoughAnotherSpaceIsStalled(t *testing.T) {
	nodes, ends := connected(t, spindle.Config{ConnBudget: leastBudget})
	defer ends[0].Abort()
	require.NoError(t, ends[0].TrySend(1, make([]byte, 4*leastBudget)))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	dialled := inBackground(func() error { _, err := DialOn(ctx, nodes[0], ends[0]); return err })
	select {
	case err := <-dialled:
		require.FailNow(t, "the dial has ended without an answer", "%v", err)
	case <-time.After(promptAnswer + promptAnswer/4):
	}
	listen(t, nodes[1], "")
	assert.NoError(t, <-dialled)
}

func TestAnOversizedAnswerIsDiscarded(t *testing.T) {
	nodes, ends := connected(t, spindle.Config{MaxAlloc: 1 << 20})
	dialled := inBackground(func() error { _, err := DialOn(t.Context(), nodes[0], ends[0]); return err })
	lane := nodes[1].Space(mainSpace).On(ends[1])
	m, err := lane.RecvMessage(t.Context(), handlerKinds)
	require.NoError(t, err)
	_, id := parseTag(m.Tag)
	require.NoError(t, lane.Send(t.Context(), id.tag(kindAccept), make([]byte, 2<<20)))
	assert.ErrorIs(t, <-dialled, errProtocol)
	assert.Zero(t, ends[0].Stats().UnmatchedMessages)
}

func TestADialledConnectionIsFreedThoughItEndedWithUnreadMessages(t *testing.T) {
	a, b := newRig(t, spindle.Config{}).pair(t)
	require.NoError(t, b.Carrier().Send(t.Context(), 1, []byte("for nobody")))
	require.NoError(t, b.Carrier().Close())
	<-a.Carrier().Done()
	require.NoError(t, a.Close())
	eventually(t, "the message is discarded", func() bool { return a.Carrier().Stats().UnmatchedMessages == 0 })
}

func TestADialThatIsCutShortFailsAsOneOfNetDoes(t *testing.T) {
	mute, err := net.Listen("tcp", loopback)
	require.NoError(t, err)
	defer mute.Close()
	node := open(t, spindle.Config{})
	dialled := inBackground(func() error { _, err := Dial(t.Context(), node, mute.Addr().String()); return err })
	socket, err := mute.Accept()
	require.NoError(t, err)
	defer socket.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err = Dial(ctx, open(t, spindle.Config{}), mute.Addr().String())
	timeout, ok := errors.AsType[net.Error](err)
	assert.True(t, ok && timeout.Timeout(), "%v", err)

	require.NoError(t, node.Close())
	assert.ErrorIs(t, <-dialled, net.ErrClosed)
}

func TestAConnThatNoDialHasMadeIsAnError(t *testing.T) {
	for _, c := range []*Conn{nil, {}} {
		_, wrote := c.Write([]byte("x"))
		now := time.Now()
		for _, err := range []error{readErr(c), wrote, c.CloseWrite(), c.Close(), c.SetDeadline(now), c.SetReadDeadline(now), c.SetWriteDeadline(now)} {
			assert.ErrorIs(t, err, syscall.EINVAL)
		}
		assert.Nil(t, c.LocalAddr())
		assert.Nil(t, c.RemoteAddr())
		assert.Nil(t, c.Carrier())
		assert.Equal(t, -1, c.PeerIdentity().UID)
	}
}

func TestBothSidesCanCloseAllStreamsWhileTheirHandlersPause(t *testing.T) {
	r := newRig(t, spindle.Config{NodeBudget: leastBudget, ReplyQueue: 4 << 10})
	var ours, theirs []*Conn
	for range maxStreams {
		a, b := r.pair(t)
		ours, theirs = append(ours, a), append(theirs, b)
	}
	dialBack := listen(t, r.client, "")
	for range maxStreams {
		b, err := DialOn(t.Context(), r.server, theirs[0].Carrier())
		require.NoError(t, err)
		ours, theirs = append(ours, accept(t, dialBack)), append(theirs, b.(*Conn))
	}
	for _, c := range []*Conn{ours[0], theirs[0]} {
		fill(t, c.Carrier(), 1)
	}
	// Without a link all that the streams tell is queued, which pauses the handlers.
	carrier := ours[0].Carrier()
	require.NoError(t, carrier.Suspend(t.Context()))
	for i := range ours {
		require.NoError(t, errors.Join(ours[i].Close(), theirs[i].Close()))
	}
	require.NoError(t, carrier.Resume(t.Context()))
	eventually(t, "all streams are gone", func() bool { return streamsOf(ours[0].session)+streamsOf(theirs[0].session) == 0 })
}

// fill sends single bytes until the peer has no room, and returns how many.
func fill(t *testing.T, lane *spindle.Conn, tag spindle.Tag) (sent int) {
	t.Helper()
	for refusals := 0; refusals < 4; {
		if lane.TrySend(tag, []byte{1}) == nil {
			sent, refusals = sent+1, 0
			continue
		}
		refusals++
		require.NoError(t, lane.Flush(t.Context()))
	}
	return sent
}
