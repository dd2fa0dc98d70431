package rpc

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func errOf[T any](_ T, err error) error { return err }

func TestWhatIsNilOrAnInterfaceIsAnErrorAndNoPanic(t *testing.T) {
	r := newRig(t, "tcp")
	s, c := r.pair(ServerConfig{}, ClientConfig{})
	vague := Proto[proto.Message, proto.Message]("echo")
	for want, errs := range map[string][]error{
		"the node is nil": {
			errOf(NewServer(nil, ServerConfig{})), errOf(NewClient(nil, ClientConfig{}, r.place())), errOf(NewClientOn(nil, nil, ClientConfig{})),
		},
		"the client is nil": {
			errOf(Call(r.ctx, nil, Raw("echo"), nil)), errOf(CallRaw(r.ctx, nil, "echo", nil, nil)), (*Client)(nil).Ready(r.ctx),
		},
		"the server is nil": {RegisterRaw(nil, "m", echo)},
		"an option is nil":  {RegisterRaw(s, "m", echo, nil), Register(s, Raw("m"), nil, nil)},
		"is an interface": {
			Register(s, vague, nil), errOf(Call(r.ctx, c, vague, nil)), errOf(ProtoCodec[proto.Message]{}.Decode(nil)),
		},
	} {
		for _, err := range errs {
			assert.ErrorContains(t, err, want)
		}
	}
}

func TestAnAddressThatNoPluginDialsFailsACallAtOnce(t *testing.T) {
	r := newRig(t, "tcp")
	for _, addr := range []string{"http://127.0.0.1:0", "tcp://127.0.0.1:0"} {
		err := r.client(r.node(), ClientConfig{}, addr).Ready(r.ctx)
		require.ErrorIs(t, err, ErrUnavailable)
		assert.ErrorContains(t, err, "want host:port")
	}
}

func TestALongWaitIsLoggedOnceAndGivingUpSaysWhatThePeerLacks(t *testing.T) {
	const hint = "has it called rpc.NewServer and Server.Listen?"
	r := newRig(t, "tcp")
	a, b := r.node(), r.node()
	conn, _ := r.join(a, b)
	c := r.clientOn(a, conn, ClientConfig{HelloTimeout: patience})
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	first, second := start(ctx, c, "echo", nil), start(ctx, c, "echo", nil)
	r.until("the wait is logged", func() bool { return strings.Contains(r.log.String(), hint) })
	cancel()
	for _, err := range []error{next(t, first), next(t, second)} {
		assert.ErrorIs(t, err, context.Canceled)
		assert.ErrorContains(t, err, hint)
	}
	assert.Equal(t, 1, strings.Count(r.log.String(), `"package":"rpc"`))
}

func TestAProtobufErrorIsNotQuoted(t *testing.T) {
	decodeErr := errOf(ProtoCodec[*wrapperspb.StringValue]{}.Decode([]byte{0xff}))
	assert.NotContains(t, newError(ErrInvalid, "%w", decodeErr).Error(), `"`)
	// Which space protobuf uses depends on the binary.
	assert.EqualError(t, &Error{Message: "proto:\u00a0bad"}, "rpc: proto: bad")
}
