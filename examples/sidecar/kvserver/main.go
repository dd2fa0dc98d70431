// Kvserver is the sidecar: it keeps keys and values in memory, and drains on SIGTERM.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/examples/sidecar/kv"
	"github.com/spindle-go/spindle/rpc"
)

func main() {
	addr := flag.String("listen", kv.Address, "where to take calls")
	capacity := flag.Int("capacity", 64<<20, "the most bytes to store")
	grace := flag.Duration("grace", 20*time.Second, "how long a drain may take")
	flag.Parse()
	log.SetFlags(0)
	if err := run(*addr, *capacity, *grace); err != nil {
		log.Fatal(err)
	}
}

func run(addr string, capacity int, grace time.Duration) (err error) {
	terminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()

	node, err := spindle.Open(spindle.Config{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	server, err := rpc.NewServer(node, rpc.ServerConfig{MaxMessage: 1 << 20})
	if err != nil {
		return err
	}
	s := &store{values: map[string]string{}, room: capacity}
	if err := errors.Join(
		rpc.Register(server, kv.Put, s.put),
		rpc.Register(server, kv.Get, s.get),
		rpc.Register(server, kv.Await, s.await),
	); err != nil {
		return err
	}
	// From here on the readiness probe succeeds, until the drain begins.
	if addr, err = server.Listen(addr); err != nil {
		return err
	}
	log.Printf("serving at %s", addr)

	<-terminated.Done()
	stop() // a second signal ends the process at once
	log.Print("draining")
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	if err := server.Shutdown(ctx); err != nil {
		return err
	}
	log.Print("drained")
	return nil
}
