package spindle_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spindle-go/spindle"
)

// A server that answers every message, and its client, which is usually another process.
func Example() {
	ctx := context.Background()
	server := must(spindle.Open(spindle.Config{}))
	defer func() { _ = server.Close() }()
	server.Handle(spindle.AnyTag, func(m spindle.Message) { _ = m.Reply(m.Tag, bytes.ToUpper(m.Data)) })
	listener := must(server.Listen("127.0.0.1:0"))

	client := must(spindle.Open(spindle.Config{}))
	defer func() { _ = client.Close() }()
	conn := must(client.Dial(ctx, listener.Addr()))
	check(conn.Send(ctx, 1, []byte("hello")))
	fmt.Printf("%s\n", must(conn.RecvMessage(ctx, spindle.Match{Tag: 1})).Data)
	// Output: HELLO
}

// A bad setting is refused at once.
func ExampleOpen() {
	node := must(spindle.Open(spindle.Config{Name: "db-1", PeerTimeout: 30 * time.Second}))
	defer func() { _ = node.Close() }()
	fmt.Println(node.Name())

	_, err := spindle.Open(spindle.Config{Key: "short"})
	fmt.Println(err)
	// Output:
	// db-1
	// spindle: Config.Key=(hidden): too short: want at least 16 bytes, such as spindle keygen prints
}

func ExampleNode_Listen() {
	ctx := context.Background()
	server := must(spindle.Open(spindle.Config{}))
	defer func() { _ = server.Close() }()
	listener := must(server.Listen("127.0.0.1:0")) // port 0 picks a free one

	client := must(spindle.Open(spindle.Config{Name: "worker"}))
	defer func() { _ = client.Close() }()
	must(client.Dial(ctx, listener.Addr()))
	fmt.Println(must(listener.Accept(ctx)).PeerName())
	// Output: worker
}

// The handshake picks the best plugin that both sides allow.
func ExampleNode_Dial() {
	ctx := context.Background()
	server := must(spindle.Open(spindle.Config{Name: "db"}))
	defer func() { _ = server.Close() }()
	client := must(spindle.Open(spindle.Config{Plugins: []string{"tcp"}}))
	defer func() { _ = client.Close() }()

	conn := must(client.Dial(ctx, must(server.Listen("127.0.0.1:0")).Addr()))
	fmt.Println(conn.PeerName(), "over", conn.Plugin())
	// Output: db over tcp
}

// A node receives from all of its connections, accepted or not.
func ExampleNode_Recv() {
	ctx := context.Background()
	server := must(spindle.Open(spindle.Config{}))
	defer func() { _ = server.Close() }()
	client := must(spindle.Open(spindle.Config{Name: "worker"}))
	defer func() { _ = client.Close() }()
	conn := must(client.Dial(ctx, must(server.Listen("127.0.0.1:0")).Addr()))
	check(conn.Send(ctx, 3, []byte("done")))

	buf := make([]byte, 64)
	status := must(server.Recv(ctx, spindle.AnyTag, buf))
	fmt.Printf("%s from %s, tag %d\n", buf[:status.N], status.Conn.PeerName(), status.Tag)
	// Output: done from worker, tag 3
}

// A handler must not block, and its message's data is valid until it returns.
func ExampleNode_Handle() {
	ctx := context.Background()
	node := must(spindle.Open(spindle.Config{}))
	defer func() { _ = node.Close() }()
	remove := node.Handle(spindle.Match{Tag: 1}, func(m spindle.Message) {
		_ = m.Reply(2, fmt.Appendf(nil, "%d bytes", len(m.Data)))
	})
	defer remove()

	conn := must(node.Dial(ctx, must(node.Listen("127.0.0.1:0")).Addr()))
	check(conn.Send(ctx, 1, []byte("hello")))
	fmt.Printf("%s\n", must(conn.RecvMessage(ctx, spindle.Match{Tag: 2})).Data)
	// Output: 5 bytes
}

// A wildcard in one space takes nothing from another.
func ExampleNode_Space() {
	ctx := context.Background()
	node := must(spindle.Open(spindle.Config{}))
	defer func() { _ = node.Close() }()
	conn := must(node.Dial(ctx, must(node.Listen("127.0.0.1:0")).Addr()))

	jobs := node.Space("jobs")
	check(jobs.On(conn).Send(ctx, 1, []byte("a job")))
	check(conn.Send(ctx, 1, []byte("a greeting")))
	fmt.Printf("%s\n", must(node.RecvMessage(ctx, spindle.AnyTag)).Data)
	fmt.Printf("%s\n", must(jobs.RecvMessage(ctx, spindle.AnyTag)).Data)
	// Output:
	// a greeting
	// a job
}

// The first send makes the connection.
func ExampleNode_Declare() {
	ctx := context.Background()
	server := must(spindle.Open(spindle.Config{Name: "db"}))
	defer func() { _ = server.Close() }()
	client := must(spindle.Open(spindle.Config{Plugins: []string{"tcp"}}))
	defer func() { _ = client.Close() }()

	conn := must(client.Declare("db", must(server.Listen("127.0.0.1:0")).Addr()))
	fmt.Printf("%q\n", conn.Plugin())
	check(conn.Send(ctx, 1, nil))
	check(conn.Flush(ctx))
	fmt.Printf("%q\n", conn.Plugin())
	// Output:
	// ""
	// "tcp"
}

func ExampleNode_Subscribe() {
	ctx := context.Background()
	server := must(spindle.Open(spindle.Config{}))
	defer func() { _ = server.Close() }()
	lost := make(chan spindle.Lost, 1)
	defer server.Subscribe(func(e spindle.Event) {
		if e, ok := e.(spindle.Lost); ok {
			lost <- e
		}
	})()

	client := must(spindle.Open(spindle.Config{Name: "worker"}))
	defer func() { _ = client.Close() }()
	conn := must(client.Dial(ctx, must(server.Listen("127.0.0.1:0")).Addr()))
	check(conn.Send(ctx, 1, nil))
	must(server.Recv(ctx, spindle.AnyTag, nil))
	conn.Abort()
	e := <-lost
	fmt.Println(e.Conn.PeerName(), errors.Is(e.Err, spindle.ErrPeerLost))
	// Output: worker true
}

func ExampleNode_Hook() {
	ctx := context.Background()
	node := must(spindle.Open(spindle.Config{}))
	defer func() { _ = node.Close() }()
	conn := must(node.Dial(ctx, must(node.Listen("127.0.0.1:0")).Addr()))

	hook := must(node.Hook(spindle.MsgArrived, func(e spindle.HookEvent) { fmt.Println("tag", e.Tag, "has", e.Len, "bytes") }))
	check(hook.Activate())
	check(conn.Send(ctx, 7, []byte("hello")))
	must(node.RecvMessage(ctx, spindle.AnyTag))
	check(node.FlushHooks(ctx))
	// Output: tag 7 has 5 bytes
}

// Send does not wait for a receive, so these may be taken in any order.
func ExampleConn_Send() {
	ctx := context.Background()
	client, server, done := connected()
	defer done()

	check(client.Send(ctx, 1, []byte("first")))
	check(client.Send(ctx, 2, []byte("second")))
	check(client.Flush(ctx)) // both have arrived
	fmt.Printf("%s\n", must(server.RecvMessage(ctx, spindle.Match{Tag: 2})).Data)
	fmt.Printf("%s\n", must(server.RecvMessage(ctx, spindle.Match{Tag: 1})).Data)
	// Output:
	// second
	// first
}

// A short buffer gets the start of the message, and the connection goes on.
func ExampleConn_Recv() {
	ctx := context.Background()
	client, server, done := connected()
	defer done()
	check(client.Send(ctx, 1, []byte("hello, world")))

	buf := make([]byte, 5)
	status, err := server.Recv(ctx, spindle.AnyTag, buf)
	fmt.Printf("%s: %d of %d bytes, %t\n", buf, status.N, status.Len, errors.Is(err, spindle.ErrTruncated))
	// Output: hello: 5 of 12 bytes, true
}

func ExampleConn_Probe() {
	ctx := context.Background()
	client, server, done := connected()
	defer done()
	check(client.Send(ctx, 1, []byte("of unknown size")))

	status := must(server.Probe(ctx, spindle.AnyTag))
	buf := make([]byte, status.Len)
	must(server.Recv(ctx, spindle.Match{Tag: status.Tag}, buf))
	fmt.Printf("%s\n", buf)
	// Output: of unknown size
}

func ExampleConn_PostRecv() {
	ctx := context.Background()
	client, server, done := connected()
	defer done()

	buf := make([]byte, 5)
	recv := server.PostRecv(spindle.Match{Tag: 1}, buf)
	send := client.PostSend(1, []byte("hello"))
	check(spindle.WaitAll(ctx, recv, send))
	fmt.Printf("%s\n", buf)

	unwanted := server.PostRecv(spindle.Match{Tag: 2}, buf)
	fmt.Println(unwanted.Cancel())
	// Output:
	// hello
	// true
}

// The peer receives what was sent, and then io.EOF.
func ExampleConn_Close() {
	ctx := context.Background()
	client, server, done := connected()
	defer done()

	check(client.Send(ctx, 1, []byte("last words")))
	check(client.Close())
	fmt.Printf("%s\n", must(server.RecvMessage(ctx, spindle.AnyTag)).Data)
	_, err := server.RecvMessage(ctx, spindle.AnyTag)
	fmt.Println(errors.Is(err, io.EOF))
	// Output:
	// last words
	// true
}

// A send waits for the resume.
func ExampleConn_Suspend() {
	ctx := context.Background()
	client, server, done := connected()
	defer done()

	check(client.Suspend(ctx))
	send := client.PostSend(1, []byte("held"))
	fmt.Println(client.Suspended())
	check(client.Resume(ctx))
	must(send.Wait(ctx))
	fmt.Printf("%s\n", must(server.RecvMessage(ctx, spindle.AnyTag)).Data)
	// Output:
	// true
	// held
}

// Here the upper half of a tag is a kind of message, and the lower half a number.
func ExampleMatch() {
	ctx := context.Background()
	client, server, done := connected()
	defer done()
	check(client.Send(ctx, 1<<32|5, nil))
	check(client.Send(ctx, 2<<32|6, nil))

	status := must(server.Recv(ctx, spindle.Match{Tag: 2 << 32, Ignore: 1<<32 - 1}, nil))
	fmt.Println(uint32(status.Tag))
	// Output: 6
}

// connected returns the two ends of a connection from a node to itself.
func connected() (client, server *spindle.Conn, done func()) {
	ctx := context.Background()
	node := must(spindle.Open(spindle.Config{}))
	listener := must(node.Listen("127.0.0.1:0"))
	client = must(node.Dial(ctx, listener.Addr()))
	return client, must(listener.Accept(ctx)), func() { _ = node.Close() }
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
