package remote

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

func TestAStartThatComesTooLateIsAClearError(t *testing.T) {
	listened, _ := openNode(t, setup{})
	_, err := listened.Listen(loopback)
	require.NoError(t, err)
	_, err = Start(listened, "")
	require.ErrorContains(t, err, "call remote.Start before anything on the node listens or dials")

	spawned, _ := openNode(t, setup{})
	_, err = spawned.System().Root.SpawnNamed(actor.PropsFromFunc(echo), "early")
	require.NoError(t, err)
	_, err = Start(spawned, loopback)
	require.ErrorContains(t, err, `too late: actor "early"`)

	_, err = Start(start(t, setup{addr: "-"}).node, "")
	require.ErrorContains(t, err, "one remote in its life")

	closed := start(t, setup{})
	require.NoError(t, closed.Close())
	_, err = Start(closed.node, loopback)
	require.ErrorContains(t, err, "one remote in its life")

	_, err = Start(nil, "")
	require.ErrorContains(t, err, "the node is nil")
}

func TestAFailedStartCanBeTriedAgain(t *testing.T) {
	node, _ := openNode(t, setup{})
	for want, config := range map[string]Config{
		"QueueLimit": {QueueLimit: -1}, "MaxMessage": {MaxMessage: 1}, "MaxWatches": {MaxWatches: -1},
		"MaxSpawned": {MaxSpawned: -1}, "DialTimeout": {DialTimeout: -1}, "is nil": {Codecs: []Codec{nil}},
		"name of its own": {Codecs: []Codec{moody{}, moody{}}}, "no props": {Kinds: map[string]*actor.Props{"k": nil}},
	} {
		_, err := StartWith(node, loopback, config)
		assert.ErrorContains(t, err, want)
	}
	_, err := Start(node, start(t, setup{}).address)
	require.Error(t, err)
	r, err := Start(node, loopback)
	require.NoError(t, err)
	assert.Equal(t, r.Address(), node.System().Address())
	require.NoError(t, r.Close())
}

func TestANodeThatRestartsOnItsAddressIsReachedAgain(t *testing.T) {
	eachPlugin(t, func(t *testing.T, plugin string) {
		a := start(t, setup{plugin: plugin})
		in := a.inbox("inbox")
		address, kill := startChild(t, loopback, plugin)
		pid := actor.NewPID(address, "echo")
		for range 2 {
			in.watch(pid)
			a.mustEcho(pid)
			kill()
			in.mustHearOfEnd(pid, addressTerminated)
			_, kill = startChild(t, address, plugin)
		}
		a.mustEcho(pid)
	})
}

func TestAPIDOfAnEarlierIncarnationReachesNoStranger(t *testing.T) {
	a, b := start(t, setup{}), start(t, setup{})
	old := b.pid(b.root.Spawn(actor.PropsFromFunc(echo)).Id)
	require.NoError(t, b.node.Close())
	b = start(t, setup{addr: b.address})
	for range 20 {
		b.root.Spawn(actor.PropsFromFunc(echo))
	}
	_, err := a.ask(old, text(""))
	require.ErrorIs(t, err, actor.ErrDeadLetter)
	in := a.inbox("inbox")
	in.watch(old)
	in.mustHearOfEnd(old, notFound)
}

func TestMessagesWaitForANodeThatIsJustStarting(t *testing.T) {
	a, b := start(t, setup{Config: Config{Redial: patience, DialTimeout: patience}}), start(t, setup{})
	address := b.address
	require.NoError(t, b.node.Close())
	node, _ := openNode(t, setup{})
	spawned := make(chan error, 1)
	go func() {
		_, err := a.Spawn(t.Context(), address, "echo")
		spawned <- err
	}()
	eventually(t, "the request waits", func() bool { return a.Stats().QueuedBytes > 0 })
	_, err := StartWith(node, address, Config{Kinds: map[string]*actor.Props{"echo": actor.PropsFromFunc(echo)}})
	require.NoError(t, err)
	require.NoError(t, next(t, spawned))
}

func TestAClientWithoutAListenerGetsReplies(t *testing.T) {
	eachPlugin(t, func(t *testing.T, plugin string) {
		server := start(t, setup{plugin: plugin})
		one, two := start(t, setup{plugin: plugin, addr: "-"}), start(t, setup{plugin: plugin, addr: "-"})
		assert.NotEqual(t, one.Address(), two.Address())
		for _, client := range []*member{one, two} {
			_, _, err := client.system.GetHostPort()
			require.NoError(t, err)
			client.mustEcho(server.pid("echo"))
			server.mustEcho(client.pid("echo"))
		}
		_, err := one.ask(two.pid("echo"), text(""))
		require.ErrorIs(t, err, actor.ErrDeadLetter)
		assert.Contains(t, one.logs.String(), "has no listener")
	})
}

func TestAClientThatLeavesCostsTheServerNothing(t *testing.T) {
	eachPlugin(t, func(t *testing.T, plugin string) {
		server := start(t, setup{plugin: plugin})
		in := server.inbox("inbox")
		_, kill := startChild(t, "-", plugin, server.address)
		client := in.next().Sender
		in.watch(client)
		kill()
		in.mustHearOfEnd(client, addressTerminated)

		_, err := server.ask(client, text(""))
		require.ErrorIs(t, err, actor.ErrDeadLetter)
		eventually(t, "nothing is left to retry", func() bool {
			server.mu.RLock()
			defer server.mu.RUnlock()
			return len(server.routes)+len(server.peers)+server.dials == 0
		})
		start(t, setup{plugin: plugin}).mustEcho(server.pid("echo"))
	})
}

func TestADialToADeadNodeEndsAndItsQueueBecomesDeadLetters(t *testing.T) {
	a, gone := start(t, setup{Config: Config{Redial: 30 * time.Millisecond}}), start(t, setup{})
	require.NoError(t, gone.node.Close())
	a.root.Stop(gone.pid("echo"))
	_, err := a.ask(gone.pid("echo"), text(""))
	require.ErrorIs(t, err, actor.ErrDeadLetter)
	assert.IsType(t, &actor.Stop{}, next(t, a.dead).Message)
	assert.Positive(t, a.Stats().Unreachable)
	assert.Zero(t, a.Stats().QueuedBytes)
	a.mu.RLock()
	defer a.mu.RUnlock()
	assert.Empty(t, a.routes)
}

func TestAWildcardListenerGivesOutAnAddressOfItsHost(t *testing.T) {
	node := spindle.Config{Key: rand.Text(), Networks: []string{"127.0.0.0/8"}}
	a, b := start(t, setup{addr: "0.0.0.0:0", node: node}), start(t, setup{node: node})
	host, _, err := a.system.GetHostPort()
	require.NoError(t, err)
	require.Equal(t, "127.0.0.1", host)
	in := b.inbox("inbox")
	a.root.RequestWithCustomSender(b.pid("inbox"), text(""), a.root.Spawn(actor.PropsFromFunc(echo)))
	start(t, setup{node: node}).mustEcho(in.next().Sender)
}

func otherName(t *testing.T, m *member, id string) *actor.PID {
	_, port, err := m.system.GetHostPort()
	require.NoError(t, err)
	return actor.NewPID(net.JoinHostPort("localhost", strconv.Itoa(port)), id)
}

func TestPIDsUnderEachOfANodesNamesWorkAndShareOneOrder(t *testing.T) {
	a, b := start(t, setup{}), start(t, setup{})
	a.mustEcho(b.pid("echo"))
	a.mustEcho(otherName(t, b, "echo"))
	b.mustEcho(otherName(t, b, "echo"))
	there := b.inbox("inbox")
	names := []*actor.PID{b.pid("inbox"), otherName(t, b, "inbox")}
	for i := range 1000 {
		a.root.Send(names[i%2], number(i))
	}
	there.mustCount(0, 1000)
	assert.Equal(t, 1, a.Stats().Nodes)
	assert.Equal(t, 1, b.Stats().Nodes)

	here := a.inbox("inbox")
	here.watch(names[0])
	here.watch(names[1])
	a.root.Stop(names[1])
	var who []string
	for range names {
		who = append(who, here.next().Message.(*actor.Terminated).Who.Address)
	}
	assert.ElementsMatch(t, []string{names[0].Address, names[1].Address}, who)
}

func TestAUnixAddressWorks(t *testing.T) {
	t.Chdir(t.TempDir()) // the whole path may be too long for a socket
	b := start(t, setup{addr: "unix:" + filepath.Join(".", "s")})
	start(t, setup{}).mustEcho(b.pid("echo"))
}

func TestEventsTellOfANodesComingAndGoing(t *testing.T) {
	a, polite, abrupt := start(t, setup{}), start(t, setup{}), start(t, setup{addr: "-"})
	a.mustEcho(polite.pid("echo"))
	a.mustEcho(otherName(t, polite, "echo"))
	abrupt.mustEcho(a.pid("echo"))
	assert.Equal(t, Connected{Address: polite.address}, next(t, a.events))
	assert.Equal(t, Connected{Address: abrupt.address}, next(t, a.events))

	require.NoError(t, polite.Close())
	assert.Equal(t, Disconnected{Address: polite.address, Err: io.EOF}, next(t, a.events))
	abrupt.mu.RLock()
	for conn := range abrupt.peers {
		conn.Abort()
	}
	abrupt.mu.RUnlock()
	gone := next(t, a.events).(Disconnected)
	assert.Equal(t, abrupt.address, gone.Address)
	assert.ErrorIs(t, gone.Err, spindle.ErrPeerLost)
}

func TestShutdownDeliversWhatWasQueued(t *testing.T) {
	eachPlugin(t, func(t *testing.T, plugin string) {
		a, b := start(t, setup{plugin: plugin}), start(t, setup{plugin: plugin})
		there, here := b.inbox("inbox"), a.inbox("inbox")
		here.watch(b.pid("echo"))
		for i := range 10000 {
			a.root.Send(b.pid("inbox"), number(i))
		}
		require.NoError(t, a.Shutdown(t.Context()))
		require.NoError(t, a.Close(), "it is idempotent")
		here.mustHearOfEnd(b.pid("echo"), addressTerminated)
		_, err := a.ask(b.pid("echo"), text(""))
		require.ErrorIs(t, err, actor.ErrDeadLetter)
		abort(a.node)
		there.mustCount(0, 10000)
	})
}

func TestShutdownSaysWhenMessagesCouldNotBeDelivered(t *testing.T) {
	a, mute := start(t, setup{Config: Config{DialTimeout: patience}}), start(t, setup{})
	require.NoError(t, mute.listener.Pause())
	a.root.Send(mute.pid("echo"), text(""))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, a.Shutdown(ctx), context.DeadlineExceeded)
	assert.Equal(t, "echo", next(t, a.dead).PID.Id)
}

func TestAttachSharesAConnectionAndLeavesItOpen(t *testing.T) {
	eachPlugin(t, func(t *testing.T, plugin string) {
		a, b := start(t, setup{plugin: plugin, addr: "-"}), start(t, setup{plugin: plugin, addr: "-"})
		listener, err := b.node.Listen(loopback)
		require.NoError(t, err)
		conn, err := a.node.Dial(t.Context(), listener.Addr())
		require.NoError(t, err)
		accepted, err := listener.Accept(t.Context())
		require.NoError(t, err)

		back := make(chan string, 1)
		go func() {
			address, err := b.Attach(t.Context(), accepted)
			assert.NoError(t, err)
			back <- address
		}()
		for range 2 {
			address, err := a.Attach(t.Context(), conn)
			require.NoError(t, err)
			require.Equal(t, b.address, address)
		}
		assert.Equal(t, a.address, next(t, back))
		a.mustEcho(b.pid("echo"))
		b.mustEcho(a.pid("echo"))

		in := b.inbox("inbox")
		in.watch(a.pid("echo"))
		require.NoError(t, a.Close())
		in.mustHearOfEnd(a.pid("echo"), addressTerminated)
		require.NoError(t, conn.Send(t.Context(), 1, []byte("still open")))
		message, err := accepted.RecvMessage(t.Context(), spindle.AnyTag)
		require.NoError(t, err)
		assert.Equal(t, "still open", string(message.Data))
	})
}

func TestANodeWithoutARemoteIsABoundedWait(t *testing.T) {
	a := start(t, setup{Config: Config{DialTimeout: 100 * time.Millisecond}})
	plain, _ := openNode(t, setup{})
	listener, err := plain.Listen(loopback)
	require.NoError(t, err)
	conn, err := a.node.Dial(t.Context(), listener.Addr())
	require.NoError(t, err)
	_, err = a.Attach(t.Context(), conn)
	require.ErrorContains(t, err, "remote.Start")
	require.NoError(t, conn.Err())

	_, err = a.ask(actor.NewPID(listener.Addr(), "echo"), text(""))
	require.ErrorIs(t, err, actor.ErrDeadLetter)
	assert.Contains(t, a.logs.String(), "cannot be reached")
}
