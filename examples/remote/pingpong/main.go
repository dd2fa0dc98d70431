// Pingpong sends requests to an actor in a second process, which it starts. The
// client has no listener: the answers come back over its own connection.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/remote"
)

const rounds = 1000

func main() {
	node, err := spindle.Open(spindle.Config{})
	if err != nil {
		log.Fatal(err)
	}
	run := ping
	if len(os.Args) > 1 && os.Args[1] == "pong" {
		run = pong
	}
	if err := errors.Join(run(node), node.Close()); err != nil {
		log.Fatal(err)
	}
}

// pong prints its address, and answers each number with the next until its
// standard input ends.
func pong(node *spindle.Node) error {
	r, err := remote.Start(node, "127.0.0.1:0")
	if err != nil {
		return err
	}
	props := actor.PropsFromFunc(func(c actor.Context) {
		if ball, ok := c.Message().(*wrapperspb.Int64Value); ok {
			c.Respond(wrapperspb.Int64(ball.Value + 1))
		}
	}, actor.WithDispatcher(remote.NewDispatcher()))
	if _, err := node.System().Root.SpawnNamed(props, "pong"); err != nil {
		return err
	}
	fmt.Println(r.Address())
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, r.Close())
}

func ping(node *spindle.Node) error {
	r, err := remote.Start(node, "")
	if err != nil {
		return err
	}
	address, stop, err := startPong()
	if err != nil {
		return err
	}
	return errors.Join(play(node.System().Root, actor.NewPID(address, "pong")), r.Close(), stop())
}

func play(root *actor.RootContext, pong *actor.PID) error {
	ball, began := wrapperspb.Int64(0), time.Now()
	for range rounds {
		answer, err := root.RequestFuture(pong, ball, time.Minute).Result()
		if err != nil {
			return err
		}
		ball = answer.(*wrapperspb.Int64Value)
	}
	fmt.Printf("the ball came back %d times, in %s per round trip\n", ball.Value, time.Since(began)/rounds)
	return nil
}

func startPong() (address string, stop func() error, err error) {
	cmd := exec.Command(os.Args[0], "pong")
	cmd.Stderr = os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return "", nil, err
	}
	stop = func() error { return errors.Join(in.Close(), cmd.Wait()) }
	if _, err := fmt.Fscanln(out, &address); err != nil {
		return "", nil, errors.Join(err, stop())
	}
	return address, stop, nil
}
