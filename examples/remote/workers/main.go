// Workers has a pool of worker processes square some numbers, and kills one of
// them on the way. The supervisor hears of that through its Watch, starts another
// process, and hands out the lost job again.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/remote"
)

const (
	poolSize = 3
	jobs     = 100
	// fatalJob is the one whose first worker is killed.
	fatalJob = 50
)

func main() {
	node, err := spindle.Open(spindle.Config{})
	if err != nil {
		log.Fatal(err)
	}
	run := supervise
	if len(os.Args) > 1 && os.Args[1] == "worker" {
		run = work
	}
	if err := errors.Join(run(node), node.Close()); err != nil {
		log.Fatal(err)
	}
}

func supervise(node *spindle.Node) error {
	r, err := remote.Start(node, "")
	if err != nil {
		return err
	}
	s := newSupervisor(r)
	root := node.System().Root
	pid := root.Spawn(actor.PropsFromProducer(func() actor.Actor { return s }))
	err = errors.Join(<-s.done, root.StopFuture(pid).Wait())
	// Close reports the dead worker's job, if that is still queued.
	if closeErr := r.Close(); !errors.Is(closeErr, spindle.ErrPeerLost) {
		err = errors.Join(err, closeErr)
	}
	for _, w := range s.workers {
		err = errors.Join(err, w.process.stop())
	}
	if err == nil {
		fmt.Printf("%d jobs done; the squares add up to %d\n", s.finished, s.sum)
	}
	return err
}
