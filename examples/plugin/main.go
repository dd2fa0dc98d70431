// Plugin carries a message between two nodes over the plugin in ./sockpair, which
// is written as one outside Spindle would be.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/spindle-go/spindle"

	_ "example.com/plugin/sockpair"
)

func main() {
	dir, err := os.MkdirTemp("", "sockpair")
	if err == nil {
		err = errors.Join(greet(os.Stdout, "unix:"+filepath.Join(dir, "s"), []byte("hello")), os.RemoveAll(dir))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// greet sends text from one node to another that listens at addr, and says what arrived.
func greet(out io.Writer, addr string, text []byte) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	// Left to themselves, two nodes on one host would choose shm.
	config := spindle.Config{Plugins: []string{"sockpair", "tcp"}}
	var nodes [2]*spindle.Node
	for i := range nodes {
		if nodes[i], err = spindle.Open(config); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, nodes[i].Close()) }()
	}
	listener, err := nodes[0].Listen(addr)
	if err != nil {
		return err
	}
	conn, err := nodes[1].Dial(ctx, listener.Addr())
	if err != nil {
		return err
	}
	if err := conn.Send(ctx, 1, text); err != nil {
		return err
	}
	message, err := nodes[0].RecvMessage(ctx, spindle.AnyTag)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%q came over %s\n", message.Data, conn.Plugin())
	for _, p := range conn.PassedOver() {
		fmt.Fprintf(out, "not over %s: %s\n", p.Plugin, p.Reason)
	}
	return nil
}
