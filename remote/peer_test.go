package remote

import (
	"context"
	"encoding/binary"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/spindle-go/spindle"
)

// mock is a connection to a member on which the test writes the protocol itself.
type mock struct {
	t    *testing.T
	conn *spindle.Conn
}

func dialMock(t *testing.T, node *spindle.Node, m *member) mock {
	conn, err := node.Dial(t.Context(), m.address)
	require.NoError(t, err)
	return mock{t, node.Space(spaceName).On(conn)}
}

func greetedMock(t *testing.T, m *member, h hello) mock {
	node, _ := openNode(t, setup{})
	k := dialMock(t, node, m)
	k.greet(h)
	return k
}

func (k mock) greet(h hello) {
	k.send(tagHello, h.append(nil))
	k.recv(tagHello)
}

func (k mock) send(tag spindle.Tag, data []byte) {
	require.NoError(k.t, k.conn.Send(k.t.Context(), tag, data))
}

func (k mock) recv(tag spindle.Tag) []byte {
	ctx, cancel := context.WithTimeout(k.t.Context(), patience)
	defer cancel()
	message, err := k.conn.RecvMessage(ctx, spindle.Match{Tag: tag})
	require.NoError(k.t, err)
	return message.Data
}

func recordOf(t testing.TB, target string, message proto.Message, sender *actor.PID) []byte {
	r := &Remote{config: Config{MaxMessage: 1 << 20}}
	record, err := r.encode(nil, &actor.PID{Id: target}, &actor.MessageEnvelope{Message: message, Sender: sender})
	require.NoError(t, err)
	return record
}

func TestAPeerCannotReachTheNodesOwnActors(t *testing.T) {
	a, b := start(t, setup{}), start(t, setup{})
	conn, err := b.node.Dial(t.Context(), a.address)
	require.NoError(t, err)
	own := b.pid(conn.PID().Id)

	a.root.Stop(own)
	a.root.Poison(own)
	a.root.RequestWithCustomSender(b.pid("echo"), text(""), own)
	for _, pid := range []*actor.PID{own, b.pid("guardian$1")} {
		_, err = a.ask(pid, &actor.Touch{})
		require.ErrorIs(t, err, actor.ErrDeadLetter)
	}
	in := a.inbox("inbox")
	in.watch(own)
	in.mustHearOfEnd(own, notFound)
	assert.EqualValues(t, 6, b.Stats().Refused)
	require.NoError(t, conn.Send(t.Context(), 1, nil))
	require.NoError(t, conn.Flush(t.Context()))
}

func TestSystemMessagesAreAcceptedOnlyAsWellFormedRecords(t *testing.T) {
	a, b := start(t, setup{}), start(t, setup{})
	in := a.inbox("inbox")
	in.watch(b.pid("echo"))
	k := greetedMock(t, a, hello{address: newPrivateAddress()})
	for _, message := range []proto.Message{&actor.Terminated{Who: b.pid("echo")}, &actor.Stop{}, &actor.Watch{}} {
		k.send(tagRecords, recordOf(t, "inbox", message, nil))
		k.send(tagRecords, recordOf(t, "nobody", message, nil))
	}
	k.send(tagRecords, control{kind: kindTerminated, serial: a.serials.Load()}.append(nil))
	k.send(tagRecords, recordOf(t, "inbox", number(0), nil))
	in.mustCount(0, 1)
	assert.EqualValues(t, 6, a.Stats().Refused)
	assert.Equal(t, 1, a.Stats().Watching)
}

func TestAMalformedMessageEndsOnlyThatPeerAndLeavesItsConnectionOpen(t *testing.T) {
	a, b := start(t, setup{}), start(t, setup{})
	node, _ := openNode(t, setup{})
	watch := control{kind: kindWatch, id: "echo"}.append(nil)
	type message struct {
		tag  spindle.Tag
		data []byte
	}
	for name, messages := range map[string][]message{
		"unknown tag":    {{99, nil}},
		"second hello":   {{tagHello, hello{address: "x:1"}.append(nil)}},
		"unknown kind":   {{tagRecords, control{kind: 77}.append(nil)}},
		"cut record":     {{tagRecords, recordOf(t, "echo", text("hello"), nil)[:20]}},
		"unknown reason": {{tagRecords, control{kind: kindTerminated, code: 9}.append(nil)}},
		"no tokens":      {{tagRecords, control{kind: kindLost}.append(nil)}},
		"serial twice":   {{tagRecords, watch}, {tagRecords, watch}},
		"unannounced":    {{tagRecords, make([]byte, frameSize+1)}},
		"other length":   {{tagLarge, binary.AppendUvarint(nil, 2*frameSize)}, {tagRecords, watch}},
		"huge length":    {{tagLarge, binary.AppendUvarint(nil, 1<<40)}},
	} {
		k := dialMock(t, node, a)
		k.greet(hello{address: newPrivateAddress()})
		for _, m := range messages {
			k.send(m.tag, m.data)
		}
		assert.NotEmpty(t, k.recv(tagGoodbye), name)
		assert.NoError(t, k.conn.Flush(t.Context()), name)
	}
	b.mustEcho(a.pid("echo"))
	a.mustHoldWatches(0, 0)
}

func TestABadHelloIsAnsweredWithTheReason(t *testing.T) {
	a := start(t, setup{})
	node, _ := openNode(t, setup{})
	for want, data := range map[string][]byte{
		"version 2 of the remote protocol met version 1": {2},
		"malformed":                   {1, 2, 3},
		`"nonhost" is not an address`: hello{address: noHost}.append(nil),
	} {
		k := dialMock(t, node, a)
		k.send(tagHello, data)
		assert.Contains(t, string(k.recv(tagGoodbye)), want)
	}
}

func TestAClaimToALivePeersAddressDoesNotTakeItsRoute(t *testing.T) {
	a, server, client := start(t, setup{}), start(t, setup{}), start(t, setup{addr: "-"})
	in := a.inbox("inbox")
	a.mustEcho(server.pid("echo"))
	client.mustEcho(a.pid("echo"))
	for i, owner := range []*member{server, client, a} {
		k := greetedMock(t, a, hello{incarnation: incarnation{byte(i)}, address: owner.address})
		k.send(tagRecords, recordOf(t, "inbox", text(""), &actor.PID{Id: "echo"}))
		sender := in.next().Sender
		assert.NotEqual(t, owner.address, sender.Address)
		a.mustEcho(owner.pid("echo"))
		a.root.Send(sender, text("for the claimant"))
		assert.Contains(t, string(k.recv(tagRecords)), "for the claimant")
	}
}

func TestTheNodeThatListensAtAnAddressGetsItBackFromASilentHolder(t *testing.T) {
	a, b := start(t, setup{}), start(t, setup{})
	former := greetedMock(t, a, hello{address: b.address})
	next(t, a.events)
	in := a.inbox("inbox")
	in.watch(b.pid("echo"))

	b.mustEcho(a.pid("echo"))
	in.mustHearOfEnd(b.pid("echo"), addressTerminated)
	assert.Contains(t, string(former.recv(tagGoodbye)), "another node answers")
	a.mustEcho(b.pid("echo"))
}

func TestAConnectionThatThePeerHasGivenUpYieldsToItsSuccessor(t *testing.T) {
	a := start(t, setup{})
	h := hello{address: newPrivateAddress(), token: 1}
	old := greetedMock(t, a, h)
	next(t, a.events)
	h.token, h.lost = 2, []token{1}
	successor := greetedMock(t, a, h)
	old.recv(tagGoodbye)
	a.root.Send(actor.NewPID(h.address, "x"), text("over the new one"))
	assert.Contains(t, string(successor.recv(tagRecords)), "over the new one")
}

func FuzzHello(f *testing.F) {
	f.Add(hello{address: "host:1", token: 5, lost: []token{1, 1 << 63}}.append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if h, err := parseHello(data); err == nil {
			again, err := parseHello(h.append(nil))
			require.NoError(t, err)
			require.Equal(t, h, again)
		}
	})
}

func FuzzRecords(f *testing.F) {
	f.Add(recordOf(f, "echo", text("hello"), actor.NewPID("", "x")))
	f.Add(recordOf(f, "nobody", &actor.Watch{}, nil))
	for kind := kindWatch; kind <= kindLost; kind++ {
		f.Add(control{kind: kind, serial: 1, id: "echo", text: "kind"}.append(nil))
	}
	node, err := spindle.Open(spindle.Config{IgnoreEnv: true, LogLevel: "off"})
	require.NoError(f, err)
	f.Cleanup(func() { abort(node) })
	r, err := Start(node, "")
	require.NoError(f, err)
	f.Cleanup(func() { _ = r.Close() })
	// No address that the input names may be dialled.
	r.mu.Lock()
	r.closing = true
	r.mu.Unlock()

	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = r.root.SpawnNamed(actor.PropsFromFunc(echo), "echo")
		p := &peer{r: r}
		p.life, p.end = context.WithCancelCause(t.Context())
		p.out.r, p.out.giveUp = r, p.end
		p.setAddress(newPrivateAddress())
		defer p.watched.clear()
		if err := newReader(p).records(data); err != nil {
			require.ErrorIs(t, err, errMalformed)
		}
	})
}
