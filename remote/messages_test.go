package remote

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/spindle-go/spindle"
)

func TestSendRequestForwardAndHeadersCrossNodes(t *testing.T) {
	eachPlugin(t, func(t *testing.T, plugin string) {
		a, b, c := start(t, setup{plugin: plugin}), start(t, setup{plugin: plugin}), start(t, setup{plugin: plugin})
		here, there := a.inbox("inbox"), b.inbox("inbox")

		a.root.Send(b.pid("inbox"), text("plain"))
		got := there.next()
		assert.True(t, proto.Equal(text("plain"), got.Message.(proto.Message)))
		assert.Nil(t, got.Sender)

		sender := &actor.PID{Address: a.address, Id: "inbox", RequestId: 9}
		a.root.Send(b.pid("inbox"), &actor.MessageEnvelope{Header: map[string]string{"trace": "1", "": ""}, Message: text(""), Sender: sender})
		got = there.next()
		assert.Equal(t, map[string]string{"trace": "1", "": ""}, got.Header.ToMap())
		assert.True(t, sender.Equal(got.Sender))

		b.named("relay", func(ctx actor.Context) {
			if !isLifecycle(ctx.Message()) {
				ctx.Forward(c.pid("echo"))
			}
		})
		here.do(func(ctx actor.Context) { ctx.Request(b.pid("relay"), number(5)) })
		here.mustCount(5, 6)
		a.mustEcho(b.pid("relay"))
		assert.EqualValues(t, 4, a.Stats().Sent)
		assert.EqualValues(t, 2, a.Stats().Received)
	})
}

func TestEachSendersMessagesKeepTheirOrderWhateverTheirSize(t *testing.T) {
	eachPlugin(t, func(t *testing.T, plugin string) {
		a, b := start(t, setup{plugin: plugin}), start(t, setup{plugin: plugin})
		in := b.inbox("inbox")
		const senders, each = 4, 2000
		var wg sync.WaitGroup
		for s := range senders {
			wg.Go(func() {
				to, from := b.pid("inbox"), a.pid(fmt.Sprint(s))
				for i := range each {
					padding := 0
					if i%100 == 7 {
						padding = frameSize - 100 + i/10 // on either side of a frame
					}
					a.root.RequestWithCustomSender(to, &actor.PID{Id: strings.Repeat("x", padding), RequestId: uint32(i)}, from)
				}
			})
		}
		wg.Wait()
		seen := map[string]uint32{}
		for range senders * each {
			got := in.next()
			require.Equal(t, seen[got.Sender.Id], got.Message.(*actor.PID).RequestId)
			seen[got.Sender.Id]++
		}
	})
}

func TestSimultaneousDialsKeepOrder(t *testing.T) {
	for range 5 {
		a, b := start(t, setup{}), start(t, setup{})
		inA, inB := a.inbox("inbox"), b.inbox("inbox")
		var wg sync.WaitGroup
		for from, to := range map[*member]*member{a: b, b: a} {
			wg.Go(func() {
				for i := range 1000 {
					from.root.Send(to.pid("inbox"), number(i))
					if i == 500 {
						_, err := from.ask(to.pid("echo"), text(""))
						assert.NoError(t, err)
					}
				}
			})
		}
		wg.Wait()
		inA.mustCount(0, 1000)
		inB.mustCount(0, 1000)
		assert.Equal(t, 1, a.Stats().Nodes)
	}
}

func TestAMessageOverFourMegabytesArrives(t *testing.T) {
	eachPlugin(t, func(t *testing.T, plugin string) {
		a, b := start(t, setup{plugin: plugin, Config: Config{QueueLimit: 1 << 20}}), start(t, setup{plugin: plugin})
		answer, err := a.ask(b.pid("echo"), blob(6<<20))
		require.NoError(t, err)
		assert.True(t, proto.Equal(blob(6<<20), answer.(proto.Message)))
	})
}

func TestAMessageOverTheLimitOfEitherSideIsALoggedDeadLetter(t *testing.T) {
	eachPlugin(t, func(t *testing.T, plugin string) {
		a := start(t, setup{plugin: plugin, Config: Config{MaxMessage: 1 << 20}})
		b := start(t, setup{plugin: plugin, Config: Config{MaxMessage: 100 << 10}})
		_, err := a.ask(b.pid("echo"), blob(2<<20))
		require.ErrorIs(t, err, actor.ErrDeadLetter)
		assert.Contains(t, a.logs.String(), "Config.MaxMessage is 1048576")

		_, err = a.ask(b.pid("echo"), blob(500<<10))
		require.ErrorIs(t, err, actor.ErrDeadLetter)
		assert.ErrorIs(t, next(t, b.dead).Message.(*Undecodable).Err, spindle.ErrTooLarge)
		assert.Contains(t, b.logs.String(), "Config.MaxMessage is 102400")
		a.mustEcho(b.pid("echo"))
	})
}

func TestARequestToNobodyFailsFastAndIsADeadLetterThere(t *testing.T) {
	a, b := start(t, setup{}), start(t, setup{})
	_, err := a.ask(b.pid("nobody"), text("hello"))
	require.ErrorIs(t, err, actor.ErrDeadLetter)
	assert.Equal(t, "nobody", next(t, b.dead).PID.Id)
}

func TestANameThatPassesToAnotherActorReachesTheNewOne(t *testing.T) {
	a, b := start(t, setup{}), start(t, setup{})
	pid := b.pid("echo")
	a.mustEcho(pid)
	a.mustEcho(pid)
	require.NoError(t, a.root.StopFuture(pid).Wait())
	in := b.inbox("echo")
	a.root.Send(pid, number(0))
	in.mustCount(0, 1)
}

func TestWhatCannotBeEncodedIsACountedDeadLetter(t *testing.T) {
	a, b := start(t, setup{}), start(t, setup{})
	tooManyHeaders := map[string]string{}
	for i := range maxHeaders + 1 {
		tooManyHeaders[fmt.Sprint(i)] = ""
	}
	for _, message := range []any{struct{}{}, nil, text("\xff")} {
		_, err := a.ask(b.pid("echo"), message)
		require.ErrorIs(t, err, actor.ErrDeadLetter)
		assert.Equal(t, message, next(t, a.dead).Message)
	}
	a.root.Send(b.pid(strings.Repeat("x", maxName+1)), text(""))
	a.root.Send(b.pid("echo"), &actor.MessageEnvelope{Header: tooManyHeaders, Message: text("")})
	a.root.Send(b.pid("echo"), &actor.Terminated{})
	a.root.Send(b.pid("echo"), &actor.Watch{})
	assert.EqualValues(t, 7, a.Stats().Unencodable)
	assert.Contains(t, a.logs.String(), "struct {} is not a protobuf message")
	a.mustEcho(b.pid("echo"))
}

func unknownMessage(t *testing.T) proto.Message {
	file, err := protodesc.NewFile(&descriptorpb.FileDescriptorProto{
		Name:        proto.String("unknown.proto"),
		MessageType: []*descriptorpb.DescriptorProto{{Name: proto.String("NeverRegistered")}},
	}, nil)
	require.NoError(t, err)
	return dynamicpb.NewMessage(file.Messages().Get(0))
}

func TestAnUnknownTypeIsACountedDeadLetter(t *testing.T) {
	a, b := start(t, setup{}), start(t, setup{})
	_, err := a.ask(b.pid("echo"), unknownMessage(t))
	require.ErrorIs(t, err, actor.ErrDeadLetter)
	assert.Equal(t, "NeverRegistered", next(t, b.dead).Message.(*Undecodable).Type)
	assert.EqualValues(t, 1, b.Stats().Undecodable)
	assert.Contains(t, b.logs.String(), "NeverRegistered")
	a.mustEcho(b.pid("echo"))
}

func TestAnAnswerThatCannotTravelFailsItsFuture(t *testing.T) {
	a, b := start(t, setup{}), start(t, setup{})
	for id, answer := range map[string]any{"unencodable": struct{}{}, "undecodable": unknownMessage(t)} {
		b.named(id, func(c actor.Context) {
			if c.Sender() != nil {
				c.Respond(answer)
			}
		})
		_, err := a.ask(b.pid(id), text(""))
		assert.ErrorIs(t, err, actor.ErrDeadLetter, id)
	}
}

type order struct{ Item string }

// moody carries errors, and fails in the way that they say.
type moody struct{}

func (moody) Name() string { return "moody" }

func (moody) TypeName(message any) (string, bool) {
	_, ok := message.(error)
	return "error", ok
}

func (moody) Append(dst []byte, message any) ([]byte, error) {
	switch s := message.(error).Error(); s {
	case "panic in Append":
		panic(s)
	case "forget dst":
		return nil, nil
	default:
		return append(dst, s...), nil
	}
}

func (moody) Decode(_ string, data []byte) (any, error) {
	switch s := string(data); s {
	case "panic in Decode":
		panic(s)
	case "give nothing":
		return nil, nil
	default:
		return nil, errors.New(s)
	}
}

func TestCodecsCarryOtherTypesAndTheirFailuresAreDeadLetters(t *testing.T) {
	config := Config{Codecs: []Codec{JSON(map[string]any{"order": &order{}, "string": ""}), moody{}}}
	a, b, without := start(t, setup{Config: config}), start(t, setup{Config: config}), start(t, setup{})
	for _, message := range []any{&order{Item: "wool"}, "weft"} {
		answer, err := a.ask(b.pid("echo"), message)
		require.NoError(t, err)
		assert.Equal(t, message, answer)
	}
	for _, how := range []string{"panic in Append", "forget dst", "panic in Decode", "give nothing", "fail"} {
		_, err := a.ask(b.pid("echo"), errors.New(how))
		assert.ErrorIs(t, err, actor.ErrDeadLetter, how)
	}
	assert.EqualValues(t, 2, a.Stats().Unencodable)
	assert.EqualValues(t, 3, b.Stats().Undecodable)
	a.mustEcho(b.pid("echo"))

	_, err := a.ask(without.pid("echo"), "weft")
	require.ErrorIs(t, err, actor.ErrDeadLetter)
	assert.Contains(t, without.logs.String(), "unknown codec")
}

func TestAPIDWithoutAnAddressStillMeansItsOwnNode(t *testing.T) {
	a, b := start(t, setup{}), start(t, setup{})
	there := b.inbox("inbox")
	bare := actor.NewPID(noHost, "inbox")

	a.root.RequestWithCustomSender(b.pid("inbox"), &actor.Touched{Who: bare}, bare)
	got := there.next()
	assert.Equal(t, a.address, got.Sender.Address)
	assert.Equal(t, a.address, got.Message.(*actor.Touched).Who.Address)
	assert.Equal(t, noHost, bare.Address, "the sender's message is left alone")

	a.root.Send(b.pid("inbox"), bare)
	assert.Equal(t, a.address, there.next().Message.(*actor.PID).Address)

	packed, err := anypb.New(bare)
	require.NoError(t, err)
	a.root.Send(b.pid("inbox"), packed)
	var unpacked actor.PID
	require.NoError(t, there.next().Message.(*anypb.Any).UnmarshalTo(&unpacked))
	assert.Equal(t, a.address, unpacked.Address)

	a.root.Send(b.pid("inbox"), text(noHost))
	assert.Equal(t, noHost, there.next().Message.(*wrapperspb.StringValue).Value, "mere text is not a PID")
}
