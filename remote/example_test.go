package remote_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/remote"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func greeter(c actor.Context) {
	if name, ok := c.Message().(*wrapperspb.StringValue); ok {
		c.Respond(wrapperspb.String("hello, " + name.Value))
	}
}

func Example() {
	server := must(spindle.Open(spindle.Config{}))
	defer func() { _ = server.Close() }()
	address := must(remote.Start(server, "127.0.0.1:0")).Address()
	must(server.System().Root.SpawnNamed(actor.PropsFromFunc(greeter), "greeter"))

	client := must(spindle.Open(spindle.Config{}))
	defer func() { _ = client.Close() }()
	must(remote.Start(client, ""))

	pid := actor.NewPID(address, "greeter")
	reply := must(client.System().Root.RequestFuture(pid, wrapperspb.String("weaver"), time.Minute).Result())
	fmt.Println(reply.(*wrapperspb.StringValue).Value)
	// Output: hello, weaver
}

func ExampleRemote_SpawnNamed() {
	server := must(spindle.Open(spindle.Config{}))
	defer func() { _ = server.Close() }()
	there := must(remote.StartWith(server, "127.0.0.1:0", remote.Config{Kinds: map[string]*actor.Props{
		"greeter": actor.PropsFromFunc(greeter, actor.WithDispatcher(remote.NewDispatcher())),
	}}))

	client := must(spindle.Open(spindle.Config{}))
	defer func() { _ = client.Close() }()
	here := must(remote.Start(client, ""))

	fmt.Println(must(here.SpawnNamed(context.Background(), there.Address(), "porter", "greeter")).Id)
	// Output: activator/Remote$porter
}
