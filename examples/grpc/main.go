// Grpc runs gRPC's own health service and client over Spindle streams. It serves,
// and starts a copy of itself as the client. Only the listener and the dialer
// differ from a program on sockets.
//
// It is a module of its own, so that Spindle does not require gRPC.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/stream"
)

func main() {
	node, err := spindle.Open(spindle.Config{})
	if err != nil {
		log.Fatal(err)
	}
	role := serve
	if len(os.Args) > 1 {
		role = call
	}
	if err := errors.Join(role(node), node.Close()); err != nil {
		log.Fatal(err)
	}
}

func serve(node *spindle.Node) error {
	listener, err := stream.Listen(node, "127.0.0.1:0") // was net.Listen
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	healthpb.RegisterHealthServer(server, health.NewServer())
	go server.Serve(listener) //nolint:errcheck // it fails only once it is stopped
	defer server.GracefulStop()

	self, err := os.Executable()
	if err != nil {
		return err
	}
	client := exec.Command(self, listener.Addr().String())
	client.Stdout, client.Stderr = os.Stdout, os.Stderr
	return client.Run()
}

func call(node *spindle.Node) error {
	// "passthrough" hands the address to the dialer as it is. Spindle's Key or TLS
	// can take the place of gRPC's credentials.
	conn, err := grpc.NewClient("passthrough:///"+os.Args[1],
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, addr string) (net.Conn, error) {
			return stream.Dial(ctx, node, addr)
		}))
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // it fails only the second time
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	client := healthpb.NewHealthClient(conn)

	reply, err := client.Check(ctx, &healthpb.HealthCheckRequest{})
	if err != nil {
		return err
	}
	fmt.Println("unary Check:", reply.GetStatus())

	updates, err := client.Watch(ctx, &healthpb.HealthCheckRequest{})
	if err != nil {
		return err
	}
	if reply, err = updates.Recv(); err != nil {
		return err
	}
	fmt.Println("streaming Watch:", reply.GetStatus())
	return nil
}
