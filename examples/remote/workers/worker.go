package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/remote"
)

const kind = "squarer"

func square(c actor.Context) {
	if n, ok := c.Message().(*wrapperspb.Int64Value); ok {
		// Unlike Respond, Request tells the supervisor who has answered.
		c.Request(c.Sender(), wrapperspb.Int64(n.Value*n.Value))
	}
}

// work is a worker process. It prints its address, and lets others spawn squarers
// until its standard input ends.
func work(node *spindle.Node) error {
	r, err := remote.Start(node, "127.0.0.1:0")
	if err != nil {
		return err
	}
	r.Register(kind, actor.PropsFromFunc(square))
	fmt.Println(r.Address())
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, r.Close())
}

// process is a worker process, as the supervisor sees it.
type process struct {
	cmd     *exec.Cmd
	stdin   io.Closer
	address string
}

func startProcess() (*process, error) {
	cmd := exec.Command(os.Args[0], "worker")
	cmd.Stderr = os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, stdin: in}
	if _, err := fmt.Fscanln(out, &p.address); err != nil {
		return nil, errors.Join(err, p.stop())
	}
	return p, nil
}

func (p *process) stop() error { return errors.Join(p.stdin.Close(), p.cmd.Wait()) }

// kill may be called for a process that has ended.
func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}
