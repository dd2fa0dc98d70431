package fault_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/fault"
	"github.com/spindle-go/spindle/plugins/tcp"
)

func Example() {
	ctx := context.Background()
	faults := fault.New(42)
	client := must(spindle.Open(spindle.Config{Instances: []plugins.Plugin{faults.Wrap(tcp.Plugin())}, Plugins: []string{"tcp"}, LogLevel: "off"}))
	defer func() { _ = client.Close() }()
	server := must(spindle.Open(spindle.Config{Name: "db-1", LogLevel: "off"}))
	defer func() { _ = server.Close() }()
	conn := must(client.Dial(ctx, must(server.Listen("127.0.0.1:0")).Addr()))

	must(faults.Add(fault.Rule{Kind: fault.Cut, Peer: "db-*"}))
	_ = conn.Send(ctx, 1, []byte("hello")) // this may see the cut already
	_, err := conn.RecvMessage(ctx, spindle.AnyTag)
	fmt.Println(errors.Is(err, spindle.ErrPeerLost), faults.Stats().Cuts)
	// Output: true 1
}

func ExampleParse() {
	rules, seed, err := fault.Parse("seed 42\ndelay peer=db-* delay=20ms\n")
	fmt.Println(seed, rules[0].Kind, rules[0].Peer, rules[0].Delay, err)
	// Output: 42 delay db-* 20ms <nil>
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
