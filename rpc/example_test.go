package rpc_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/rpc"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	type Division struct{ A, B int }
	const ErrByZero rpc.Code = "math: division by zero"
	divide := rpc.JSON[Division, int]("math.Divide")

	node := must(spindle.Open(spindle.Config{}))
	defer func() { check(node.Close()) }()
	server := must(rpc.NewServer(node, rpc.ServerConfig{}))
	check(rpc.Register(server, divide, func(_ context.Context, d Division) (int, error) {
		if d.B == 0 {
			return 0, ErrByZero
		}
		return d.A / d.B, nil
	}))
	addr := must(server.Listen("127.0.0.1:0"))

	ctx := context.Background()
	client := must(rpc.NewClient(node, rpc.ClientConfig{}, addr))
	fmt.Println(rpc.Call(ctx, client, divide, Division{84, 2}))
	_, err := rpc.Call(ctx, client, divide, Division{1, 0})
	fmt.Println(errors.Is(err, ErrByZero), err)
	check(server.Shutdown(ctx))
	// Output:
	// 42 <nil>
	// true rpc: call "math.Divide": math: division by zero
}

// A server answers only once its own Listen is called. Where the node listens already, give
// that an empty address.
func ExampleServer_Listen() {
	echo := rpc.JSON[string, string]("echo")

	node := must(spindle.Open(spindle.Config{}))
	defer func() { check(node.Close()) }()
	listener := must(node.Listen("127.0.0.1:0"))
	server := must(rpc.NewServer(node, rpc.ServerConfig{}))
	check(rpc.Register(server, echo, func(_ context.Context, text string) (string, error) { return text, nil }))
	must(server.Listen(""))

	client := must(rpc.NewClient(node, rpc.ClientConfig{}, listener.Addr()))
	fmt.Println(rpc.Call(context.Background(), client, echo, "hello"))
	// Output: hello <nil>
}

func ExampleCallRaw() {
	node := must(spindle.Open(spindle.Config{}))
	defer func() { check(node.Close()) }()
	server := must(rpc.NewServer(node, rpc.ServerConfig{}))
	check(rpc.RegisterRaw(server, "greet", func(_ context.Context, name, dst []byte) ([]byte, error) {
		return append(append(dst, "hello, "...), name...), nil
	}, rpc.OnPoller()))
	client := must(rpc.NewClient(node, rpc.ClientConfig{}, must(server.Listen("127.0.0.1:0"))))

	reply := make([]byte, 0, 64)
	for _, name := range []string{"warp", "weft"} {
		reply = must(rpc.CallRaw(context.Background(), client, "greet", []byte(name), reply[:0]))
		fmt.Printf("%s\n", reply)
	}
	// Output:
	// hello, warp
	// hello, weft
}

func ExampleInterceptor() {
	authenticate := func(ctx context.Context, _ string, next func(context.Context) error) error {
		if rpc.MetadataFrom(ctx)["token"] != "sesame" {
			return rpc.ErrUnauthenticated
		}
		return next(ctx)
	}
	open := rpc.JSON[string, string]("cave.Open")

	node := must(spindle.Open(spindle.Config{}))
	defer func() { check(node.Close()) }()
	server := must(rpc.NewServer(node, rpc.ServerConfig{Interceptors: []rpc.Interceptor{authenticate}}))
	check(rpc.Register(server, open, func(_ context.Context, door string) (string, error) { return door + " opens", nil }))
	client := must(rpc.NewClient(node, rpc.ClientConfig{}, must(server.Listen("127.0.0.1:0"))))

	_, err := rpc.Call(context.Background(), client, open, "the gate")
	fmt.Println(err)
	fmt.Println(rpc.Call(rpc.WithMetadata(context.Background(), rpc.Metadata{"token": "sesame"}), client, open, "the gate"))
	// Output:
	// rpc: call "cave.Open": unauthenticated
	// the gate opens <nil>
}
