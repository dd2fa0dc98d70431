// Http runs an ordinary net/http server and client over Spindle streams. It
// serves, and starts a copy of itself as the client. Only the listener and the
// transport's DialContext differ from a program on sockets.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/stream"
)

func main() {
	node, err := spindle.Open(spindle.Config{})
	if err != nil {
		log.Fatal(err)
	}
	if len(os.Args) > 1 {
		err = fetch(node, "http://"+os.Args[1])
	} else {
		err = serve(node)
	}
	if err := errors.Join(err, node.Close()); err != nil {
		log.Fatal(err)
	}
}

func serve(node *spindle.Node) error {
	listener, err := stream.Listen(node, "127.0.0.1:0") // was net.Listen
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /hello/{name}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "hello, %q", r.PathValue("name"))
	})
	mux.HandleFunc("POST /count", func(w http.ResponseWriter, r *http.Request) {
		n, err := io.Copy(io.Discard, r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		fmt.Fprintf(w, "%d bytes", n)
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // it fails only once it is shut down

	self, err := os.Executable()
	if err != nil {
		return err
	}
	client := exec.Command(self, listener.Addr().String())
	client.Stdout, client.Stderr = os.Stdout, os.Stderr
	return errors.Join(client.Run(), server.Shutdown(context.Background()))
}

func fetch(node *spindle.Node, site string) error {
	client := &http.Client{Timeout: time.Minute, Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, addr string) (net.Conn, error) {
			return stream.Dial(ctx, node, addr)
		},
	}}
	defer client.CloseIdleConnections()
	return errors.Join(
		show(client.Get(site+"/hello/spindle")),
		show(client.Post(site+"/count", "text/plain", strings.NewReader(strings.Repeat("x", 8<<20)))),
		show(client.Get(site+"/nowhere")),
	)
}

func show(response *http.Response, err error) error {
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	fmt.Printf("%s %s: %d %s\n", response.Request.Method, response.Request.URL.Path, response.StatusCode, strings.TrimSpace(string(body)))
	return err
}
