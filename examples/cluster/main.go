// Cluster runs Proto.Actor's virtual actors over Spindle, on three members that
// are processes of their own. It counts visits to some of the actors, kills a
// member, and visits them again: that member's actors come back on the others.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/spindle-go/spindle"
)

const counters = 30

func main() {
	node, err := spindle.Open(spindle.Config{})
	if err != nil {
		log.Fatal(err)
	}
	run := lead
	if len(os.Args) > 1 && os.Args[1] == "member" {
		run = follow
	}
	if err := errors.Join(run(node), node.Close()); err != nil {
		log.Fatal(err)
	}
}

// lead is the first member, which starts the others.
func lead(node *spindle.Node) error {
	var started []*process
	defer func() {
		for _, p := range started {
			p.kill()
		}
	}()
	for range 2 {
		p, err := startProcess()
		if err != nil {
			return err
		}
		started = append(started, p)
	}
	m, err := startMember(node)
	if err != nil {
		return err
	}
	others, err := introduce(m, started)
	if err != nil {
		return err
	}
	fmt.Printf("the cluster has %d members\n", <-m.roster.sizes)

	before, err := visitAll(m)
	if err != nil {
		return err
	}
	victim := started[0].card.Address
	for _, v := range before {
		if others[v.host] != nil {
			victim = v.host // one that has something to lose
		}
	}
	others[victim].kill()
	fmt.Printf("one was killed, and %d are left\n", <-m.roster.sizes)

	after, err := visitAll(m)
	if err != nil {
		return err
	}
	moved, stayed := 0, 0
	for name, now := range after {
		switch was := before[name]; {
		case was.host == victim && now.host != victim && now.count == 1:
			moved++
		case was.host == now.host && now.count == 2:
			stayed++
		}
	}
	fmt.Printf("%d counters began anew elsewhere, and %d kept their count\n", moved, stayed)
	fmt.Printf("Spindle carried %d messages from here\n", m.remote.Stats().Sent)
	return m.stop()
}

func visitAll(m *member) (map[string]visit, error) {
	visits := map[string]visit{}
	for i := range counters {
		name := fmt.Sprint("counter-", i)
		v, err := visitCounter(m.cluster, name)
		if err != nil {
			return nil, err
		}
		visits[name] = v
	}
	return visits, nil
}
