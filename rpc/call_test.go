package rpc

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/spindle-go/spindle"
)

type uintCodec struct{}

func (uintCodec) Append(dst []byte, v uint64) ([]byte, error) {
	return binary.BigEndian.AppendUint64(dst, v), nil
}

func (uintCodec) Decode(data []byte) (uint64, error) {
	if len(data) != 8 {
		return 0, errors.New("not 8 bytes")
	}
	return binary.BigEndian.Uint64(data), nil
}

func TestEachCodecCarriesItsValues(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		type point struct{ X, Y int }
		var (
			swap   = JSON[point, *point]("swap")
			length = Proto[*wrapperspb.StringValue, *wrapperspb.Int64Value]("length")
			upper  = Raw("upper")
			double = NewMethod("double", uintCodec{}, uintCodec{})
		)
		s, c := r.pair(ServerConfig{}, ClientConfig{})
		require.NoError(t, errors.Join(
			Register(s, swap, func(_ context.Context, p point) (*point, error) { return &point{p.Y, p.X}, nil }),
			Register(s, length, func(_ context.Context, v *wrapperspb.StringValue) (*wrapperspb.Int64Value, error) {
				return wrapperspb.Int64(int64(len(v.GetValue()))), nil
			}),
			Register(s, upper, func(_ context.Context, b []byte) ([]byte, error) { return bytes.ToUpper(b), nil }),
			Register(s, double, func(_ context.Context, n uint64) (uint64, error) { return 2 * n, nil }),
		))

		p, err := Call(r.ctx, c, swap, point{1, 2})
		require.NoError(t, err)
		assert.Equal(t, &point{2, 1}, p)
		n, err := Call(r.ctx, c, length, wrapperspb.String("weft"))
		require.NoError(t, err)
		assert.EqualValues(t, 4, n.GetValue())
		b, err := Call(r.ctx, c, upper, []byte("warp"))
		require.NoError(t, err)
		twice, err := Call(r.ctx, c, double, 21)
		require.NoError(t, err)
		assert.EqualValues(t, 42, twice)
		assert.Equal(t, "WARP", string(b), "a response outlives later calls")
	})
}

func TestWhatACodecRefusesIsInvalid(t *testing.T) {
	r := newRig(t, "tcp")
	s, c := r.pair(ServerConfig{}, ClientConfig{})
	require.NoError(t, Register(s, JSON[int, func()]("func"), func(context.Context, int) (func(), error) { return nil, nil }))

	_, encodeRequest := Call(r.ctx, c, JSON[func(), int]("echo"), nil)
	_, decodeRequest := Call(r.ctx, c, JSON[string, int]("func"), "text")
	_, encodeResponse := Call(r.ctx, c, JSON[int, int]("func"), 1)
	_, decodeResponse := Call(r.ctx, c, JSON[string, int]("echo"), "text")
	_, noCodec := Call(r.ctx, c, Method[int, int]{}, 1)
	for want, err := range map[string]error{
		"encode the request": encodeRequest, "decode the request": decodeRequest,
		"encode the response": encodeResponse, "decode the response": decodeResponse, "lacks a codec": noCodec,
	} {
		assert.ErrorIs(t, err, ErrInvalid)
		assert.ErrorContains(t, err, want)
	}
}

func TestMessagesOfAnySizeUpToTheLimitArriveWhole(t *testing.T) {
	const limit = 3 << 20
	onEachPlugin(t, func(t *testing.T, r *rig) {
		s, c := r.pair(ServerConfig{MaxMessage: limit}, ClientConfig{MaxMessage: limit})
		r.handle(s, "poller", echo, OnPoller())
		sizes := []int{0, 1, 64 << 10, 64<<10 + 1, limit}
		for n := maxShort - 24; n <= maxShort+1; n++ {
			sizes = append(sizes, n)
		}
		ctx := WithMetadata(r.ctx, Metadata{"k": "v"})
		for _, n := range sizes {
			request := pattern(n)
			reply, err := Call(r.ctx, c, Raw("echo"), request)
			require.NoError(t, err)
			require.True(t, bytes.Equal(request, reply), "%d bytes", n)
			reply, err = CallRaw(ctx, c, "poller", request, []byte("kept"))
			require.NoError(t, err)
			require.True(t, bytes.Equal(append([]byte("kept"), request...), reply), "%d bytes", n)
		}
	})
}

func TestAMessageAboveALimitIsAnErrorThatNamesIt(t *testing.T) {
	for _, limit := range []int{100, 100_000} {
		for _, side := range []string{"ServerConfig", "ClientConfig"} {
			t.Run(fmt.Sprint(side, limit), func(t *testing.T) {
				r, server, client := newRig(t, pluginNames()[0]), ServerConfig{}, ClientConfig{MaxMessage: limit}
				if side == "ServerConfig" {
					server, client = ServerConfig{MaxMessage: limit}, ClientConfig{}
				}
				s, c := r.pair(server, client)
				r.handle(s, "grow", func(_ context.Context, b, dst []byte) ([]byte, error) { return append(append(dst, b...), 0), nil })

				_, err := CallRaw(r.ctx, c, "echo", pattern(limit+1), nil)
				assert.ErrorIs(t, err, ErrTooLarge)
				assert.ErrorContains(t, err, fmt.Sprintf("request has %d bytes, and %s.MaxMessage is %d", limit+1, side, limit))
				_, err = CallRaw(r.ctx, c, "grow", pattern(limit), nil)
				assert.ErrorIs(t, err, ErrTooLarge)
				assert.ErrorContains(t, err, fmt.Sprintf("reply has %d bytes, and %s.MaxMessage", limit+1, side))
				r.until("the refused reply is taken", func() bool { return c.inFlight() == 0 })
				r.echoes(c)
			})
		}
	}
}

func TestCodesSurviveErrorsIs(t *testing.T) {
	const errSoldOut Code = "shop: sold out"
	r := newRig(t, "tcp")
	s, c := r.pair(ServerConfig{}, ClientConfig{})
	for i, test := range []struct {
		given, is error
		code      Code
	}{
		{errSoldOut, errSoldOut, errSoldOut},
		{fmt.Errorf("item 7: %w", errSoldOut), errSoldOut, errSoldOut},
		{&Error{Code: ErrNotFound, Message: "no item 7"}, ErrNotFound, ErrNotFound},
		{fmt.Errorf("query: %w", context.DeadlineExceeded), context.DeadlineExceeded, ErrDeadlineExceeded},
		{context.Canceled, context.Canceled, ErrCanceled},
		{errors.New("disk on fire"), ErrFailed, ErrFailed},
		{Code(strings.Repeat("x", 256)), ErrFailed, ErrFailed},
		{ErrOutcomeUnknown, ErrOutcomeUnknown, ErrOutcomeUnknown},
	} {
		name, runs := fmt.Sprint("fail", i), 0
		r.handle(s, name, func(context.Context, []byte, []byte) ([]byte, error) { runs++; return nil, test.given })
		_, err := CallRaw(r.ctx, c, name, nil, nil)
		assert.ErrorIs(t, err, test.is)
		assert.NotErrorIs(t, err, ErrPermissionDenied)
		assert.Equal(t, test.code, CodeOf(err))
		assert.EqualError(t, err, fmt.Sprintf("rpc: call %q: %s", name, strings.TrimPrefix(test.given.Error(), "rpc: ")))
		assert.Equal(t, 1, runs, "no error of a handler's is retried")
	}
	assert.Empty(t, CodeOf(nil))
}

func TestAPeersErrorTextIsBoundedAndStaysText(t *testing.T) {
	r := newRig(t, "tcp")
	s, c := r.pair(ServerConfig{}, ClientConfig{})
	r.handle(s, "fail", func(_ context.Context, b, _ []byte) ([]byte, error) { return nil, errors.New(string(b)) })
	_, err := CallRaw(r.ctx, c, "fail", []byte("a\n\x1b[2J"), nil)
	assert.EqualError(t, err, `rpc: call "fail": "a\n\x1b[2J"`)

	_, err = CallRaw(r.ctx, c, "fail", pattern(1<<20), nil)
	var e *Error
	require.ErrorAs(t, err, &e)
	assert.Len(t, e.Message, maxText)
}

func TestAnUnknownMethodNamesItself(t *testing.T) {
	r := newRig(t, "tcp")
	_, c := r.pair(ServerConfig{}, ClientConfig{})
	for _, n := range []int{1, 1 << 20} {
		_, err := CallRaw(r.ctx, c, "kv.Gte", pattern(n), nil)
		assert.ErrorIs(t, err, ErrUnknownMethod)
		assert.ErrorContains(t, err, `the server has no "kv.Gte"`)
	}
}

func TestAPanicComesBackAsAnErrorAndIsLoggedWithItsStack(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		s, c := r.pair(ServerConfig{MaxConcurrent: 1}, ClientConfig{})
		r.handle(s, "plain", explode)
		r.handle(s, "poller", explode, OnPoller())
		r.handle(s, "exit", func(context.Context, []byte, []byte) ([]byte, error) { runtime.Goexit(); return nil, nil })
		for method, want := range map[string]string{"plain": "boom", "poller": "boom", "exit": "ended its goroutine"} {
			_, err := CallRaw(r.ctx, c, method, nil, nil)
			assert.ErrorIs(t, err, ErrPanic)
			assert.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), "call_test.go", "the stack stays on the server")
			r.echoes(c)
		}
		assert.Contains(t, r.log.String(), "rpc.explode(")
	})
}

func explode(context.Context, []byte, []byte) ([]byte, error) { panic("boom") }

func TestADeadlineReachesTheHandler(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		s, c := r.pair(ServerConfig{}, ClientConfig{})
		g := r.gate(s, "wait")

		start(context.Background(), c, "wait", nil)
		_, has := next(t, g.entered).Deadline()
		assert.False(t, has)

		start(r.ctx, c, "wait", nil)
		theirs, _ := next(t, g.entered).Deadline()
		ours, _ := r.ctx.Deadline()
		assert.WithinRange(t, theirs, ours, ours.Add(patience))

		// On a loaded machine a short deadline may pass before the call starts.
		for timeout := 20 * time.Millisecond; len(g.entered) == 0; timeout *= 2 {
			require.Less(t, timeout, patience)
			ctx, cancel := context.WithTimeout(r.ctx, timeout)
			err := next(t, start(ctx, c, "wait", nil))
			cancel()
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.ErrorIs(t, err, ErrDeadlineExceeded)
		}
		ctx := next(t, g.entered)
		next(t, ctx.Done())
		assert.Equal(t, context.DeadlineExceeded, ctx.Err())
	})
}

func TestCancellationReachesTheHandlerAndWhatItDerives(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		s, c := r.pair(ServerConfig{}, ClientConfig{})
		g := r.gate(s, "wait")
		for _, n := range []int{1, 1 << 20} {
			why := errors.New("the user left")
			ctx, cancel := context.WithCancelCause(r.ctx)
			result := start(ctx, c, "wait", pattern(n))
			derived, stop := context.WithCancel(next(t, g.entered))
			require.NoError(t, derived.Err())
			cancel(why)
			err := next(t, result)
			assert.ErrorIs(t, err, context.Canceled)
			assert.ErrorIs(t, err, why)
			next(t, derived.Done())
			assert.Equal(t, context.Canceled, derived.Err())
			stop()
		}
	})
}

func TestAHandlersContextEndsWithItsCallOrItsCaller(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		s, c := r.pair(ServerConfig{}, ClientConfig{})
		answered, orphaned := r.gate(s, "answered"), r.gate(s, "orphaned")
		answered.open()
		require.NoError(t, next(t, start(r.ctx, c, "answered", nil)))
		next(t, next(t, answered.entered).Done())

		result := start(r.ctx, c, "orphaned", nil)
		ctx := next(t, orphaned.entered)
		c.view.Load().links[0].requests.Abort()
		next(t, ctx.Done())
		assert.ErrorIs(t, next(t, result), ErrOutcomeUnknown)
	})
}

func TestACallWhoseContextHasEndedIsNotSent(t *testing.T) {
	r := newRig(t, "tcp")
	s, c := r.pair(ServerConfig{}, ClientConfig{})
	g := r.gate(s, "wait")
	ctx, cancel := context.WithCancel(r.ctx)
	cancel()
	assert.ErrorIs(t, next(t, start(ctx, c, "wait", nil)), context.Canceled)
	r.echoes(c)
	assert.Empty(t, g.entered)
}

func TestCallsCarryMetadata(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		s, c := r.pair(ServerConfig{}, ClientConfig{})
		g := r.gate(s, "see")
		g.open()
		sees := func(ctx context.Context, n int) context.Context {
			require.NoError(t, next(t, start(ctx, c, "see", pattern(n))))
			return next(t, g.entered)
		}
		first := WithMetadata(r.ctx, Metadata{"user": "ann", "trace": "1"})
		second := WithMetadata(first, Metadata{"trace": "\x00\xff", "": ""})
		short, long, none := sees(first, 1), sees(second, 1<<20), sees(r.ctx, 1)
		assert.Equal(t, Metadata{"user": "ann", "trace": "1"}, MetadataFrom(short))
		assert.Equal(t, Metadata{"user": "ann", "trace": "\x00\xff", "": ""}, MetadataFrom(long))
		assert.Nil(t, MetadataFrom(none))
		assert.Nil(t, MetadataFrom(sees(context.WithoutCancel(short), 1)), "a token is not passed on unasked")

		err := next(t, start(WithMetadata(r.ctx, Metadata{"k": string(pattern(maxMetadata))}), c, "see", nil))
		assert.ErrorIs(t, err, ErrTooLarge)
	})
}

func TestTheHandlersContextHasThePeersIdentity(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		const key = "a key of sixteen bytes or more"
		s := r.server(r.open(spindle.Config{Key: key}), ServerConfig{})
		g := r.gate(s, "see")
		start(r.ctx, r.client(r.open(spindle.Config{Key: key, Name: "ann"}), ClientConfig{}, r.listen(s, r.place())), "see", nil)
		peer, ok := PeerFrom(next(t, g.entered))
		require.True(t, ok)
		assert.Equal(t, "ann", peer.Name)
		assert.Equal(t, r.plugin, peer.Conn.Plugin())
		assert.True(t, peer.Identity.SharedKey)
		assert.Equal(t, os.Geteuid(), peer.Identity.UID)
		_, ok = PeerFrom(r.ctx)
		assert.False(t, ok)
	})
}

func TestInterceptorsTraceAndAuthenticate(t *testing.T) {
	type userKey struct{}
	r := newRig(t, pluginNames()[0])
	var trace []string
	span := func(name string) Interceptor {
		return func(ctx context.Context, method string, next func(context.Context) error) error {
			trace = append(trace, name+" "+method)
			err := next(ctx)
			trace = append(trace, name+" ends "+string(CodeOf(err)))
			return err
		}
	}
	token := "secret"
	sign := func(ctx context.Context, _ string, next func(context.Context) error) error {
		return next(WithMetadata(ctx, Metadata{"token": token}))
	}
	check := func(ctx context.Context, _ string, next func(context.Context) error) error {
		switch MetadataFrom(ctx)["token"] {
		case "secret":
			return next(context.WithValue(ctx, userKey{}, "ann"))
		case "forgotten":
			return nil
		}
		return ErrUnauthenticated
	}
	s, c := r.pair(ServerConfig{Interceptors: []Interceptor{span("server"), check}}, ClientConfig{Interceptors: []Interceptor{span("client"), sign}})
	who := JSON[struct{}, string]("who")
	require.NoError(t, Register(s, who, func(ctx context.Context, _ struct{}) (string, error) {
		trace = append(trace, "handler")
		return ctx.Value(userKey{}).(string), nil
	}))

	user, err := Call(r.ctx, c, who, struct{}{})
	require.NoError(t, err)
	assert.Equal(t, "ann", user)
	assert.Equal(t, []string{"client who", "server who", "handler", "server ends ", "client ends "}, trace)

	trace, token = nil, "guess"
	_, err = CallRaw(r.ctx, c, "who", []byte("not JSON"), nil)
	assert.ErrorIs(t, err, ErrUnauthenticated)
	assert.Equal(t, []string{"client who", "server who", "server ends unauthenticated", "client ends unauthenticated"}, trace)

	token = "forgotten"
	_, err = Call(r.ctx, c, who, struct{}{})
	assert.ErrorContains(t, err, "there is no response")
}

func TestEachOfManyCallersGetsItsOwnReply(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		_, c := r.pair(ServerConfig{}, ClientConfig{MaxCalls: 16})
		var all sync.WaitGroup
		for caller := range 64 {
			all.Go(func() {
				for i := range 10 {
					request := fmt.Appendf(pattern((caller+i)%6*4000), "%d %d", caller, i)
					reply, err := Call(r.ctx, c, Raw("echo"), request)
					if !assert.NoError(t, err) || !assert.True(t, bytes.Equal(request, reply)) {
						return
					}
				}
			})
		}
		all.Wait()
	})
}

func TestAHandlerMayItselfCall(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		a, b := r.node(), r.node()
		atA, atB := r.join(a, b)
		factorial := JSON[int, int]("factorial")
		var first *Client
		for node, conn := range map[*spindle.Node]*spindle.Conn{a: atA, b: atB} {
			s, other := r.server(node, ServerConfig{}), r.clientOn(node, conn, ClientConfig{})
			require.NoError(t, Register(s, factorial, func(ctx context.Context, n int) (int, error) {
				if n == 0 {
					return 1, nil
				}
				less, err := Call(ctx, other, factorial, n-1)
				return n * less, err
			}))
			r.listen(s, "")
			first = other
		}
		n, err := Call(r.ctx, first, factorial, 10)
		require.NoError(t, err)
		assert.Equal(t, 3628800, n)
	})
}

func TestARawCallOnThePollerAllocatesNothingOnEitherSide(t *testing.T) {
	onEachPlugin(t, func(t *testing.T, r *rig) {
		s, c := r.pair(ServerConfig{}, ClientConfig{})
		r.handle(s, "buffers", echo, OnPoller())
		require.NoError(t, Register(s, Raw("typed"), func(_ context.Context, b []byte) ([]byte, error) { return b, nil }, OnPoller()))
		ctx, request, dst := WithMetadata(r.ctx, Metadata{"k": "v"}), pattern(64), make([]byte, 0, 64)
		for _, method := range []string{"buffers", "typed"} {
			good := 0
			allocations := testing.AllocsPerRun(300, func() {
				if reply, err := CallRaw(ctx, c, method, request, dst); err == nil && bytes.Equal(reply, request) {
					good++
				}
			})
			assert.Equal(t, 301, good)
			assert.LessOrEqual(t, allocations, poolLosses, method)
		}
	})
}

func TestMistakesInSettingUpAreNamed(t *testing.T) {
	r := newRig(t, "tcp")
	node := r.node()
	s := r.server(node, ServerConfig{})
	r.listen(s, "")
	c := r.client(node, ClientConfig{}, r.place())
	second := func(_ any, err error) error { return err }
	for want, err := range map[string]error{
		"ServerConfig.MaxQueue is -1":   second(NewServer(node, ServerConfig{MaxQueue: -1})),
		"Interceptors[0] is nil":        second(NewServer(node, ServerConfig{Interceptors: []Interceptor{nil}})),
		"ClientConfig.MaxCalls is 4097": second(NewClient(node, ClientConfig{MaxCalls: 4097}, r.place())),
		"needs an address":              second(NewClient(node, ClientConfig{})),
		`bad address "nowhere"`:         second(NewClient(node, ClientConfig{}, "nowhere")),
		"needs a connection":            second(NewClientOn(node, nil, ClientConfig{})),
		"has a server already":          second(r.server(node, ServerConfig{}).Listen("")),
		"1 to 255 bytes, not 256":       second(CallRaw(r.ctx, c, strings.Repeat("x", 256), nil, nil)),
		"1 to 255 bytes, not 0":         RegisterRaw(s, "", echo),
		`"echo": the name is taken`:     RegisterRaw(s, "echo", echo),
		"the handler is nil":            Register(s, Raw("nil"), nil),
	} {
		assert.ErrorContains(t, err, want)
	}
}
