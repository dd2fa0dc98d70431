// Gpu moves 8 MiB from one process's GPU memory to another's as a message, and back
// through a window. It listens, and starts a copy of itself that dials. Without a
// GPU it fails, and says what is missing.
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"time"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/cuda"
)

const (
	payload, key, done spindle.Tag = 1, 2, 3
	size                           = 8 << 20
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	gpu := must(cuda.Open(0))
	mem := must(gpu.Alloc(2 * size))
	out, in := mem.Slice(0, size), mem.Slice(size, 2*size)

	node := must(spindle.Open(spindle.Config{}))
	if len(os.Args) > 1 {
		echo(ctx, must(node.Dial(ctx, os.Args[1])), in)
	} else {
		listener := must(node.Listen("127.0.0.1:0"))
		peer := exec.Command(must(os.Executable()), listener.Addr())
		peer.Stderr = os.Stderr
		check(peer.Start())
		roundTrip(ctx, node, must(listener.Accept(ctx)), gpu, out, in)
		check(peer.Wait())
	}
	check(node.Close())
	check(gpu.Free(mem))
}

func roundTrip(ctx context.Context, node *spindle.Node, conn *spindle.Conn, gpu *cuda.Device, out, in spindle.DeviceBuffer) {
	text := bytes.Repeat([]byte("spindle\n"), size/8)
	check(gpu.CopyToDevice(out, text))
	check(gpu.Synchronize()) // after any kernel that writes out
	check(conn.SendDevice(ctx, payload, out))

	window := must(node.ExposeDevice(in, spindle.AccessWrite))
	check(conn.Send(ctx, key, window.Key()))
	must(conn.Recv(ctx, spindle.Match{Tag: done}, nil))
	check(window.Close())

	back := make([]byte, size)
	check(gpu.CopyToHost(back, in))
	if !bytes.Equal(back, text) {
		log.Fatal("other bytes came back")
	}
	fmt.Printf("%d bytes left %s and came back, over %s\n", size, gpu.Name(), conn.Plugin())
}

func echo(ctx context.Context, conn *spindle.Conn, in spindle.DeviceBuffer) {
	status := must(conn.RecvDevice(ctx, spindle.Match{Tag: payload}, in))
	received := in.Slice(0, status.N)

	message := must(conn.RecvMessage(ctx, spindle.Match{Tag: key}))
	remote := must(conn.Attach(ctx, message.Data))
	check(remote.PutDevice(ctx, 0, received))
	check(remote.Close())
	check(conn.Send(ctx, done, nil))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
