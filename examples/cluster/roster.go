package main

import (
	"errors"
	"net"
	"slices"
	"strconv"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/cluster"
)

const rosterName = "roster"

// card is what the members need to know of each other.
type card struct{ ID, Address string }

// roster is a cluster provider that needs no outside service. It is told the
// members once, watches each one's roster, and strikes out those that end.
type roster struct {
	cluster *cluster.Cluster
	pid     *actor.PID
	members cluster.Members
	sizes   chan int // the number of members after each change
}

func newRoster() *roster { return &roster{sizes: make(chan int, 16)} }

func (r *roster) StartMember(c *cluster.Cluster) (err error) {
	r.cluster = c
	r.pid, err = c.ActorSystem.Root.SpawnNamed(actor.PropsFromProducer(func() actor.Actor { return r }), rosterName)
	return err
}

func (r *roster) StartClient(*cluster.Cluster) error { return errors.ErrUnsupported }

func (r *roster) Shutdown(bool) error { return r.cluster.ActorSystem.Root.StopFuture(r.pid).Wait() }

func (r *roster) join(cards []card) error {
	var members cluster.Members
	for _, c := range cards {
		host, portText, err := net.SplitHostPort(c.Address)
		if err != nil {
			return err
		}
		port, err := strconv.ParseUint(portText, 10, 16)
		if err != nil {
			return err
		}
		members = append(members, &cluster.Member{Id: c.ID, Host: host, Port: int32(port), Kinds: []string{counterKind}})
	}
	r.cluster.ActorSystem.Root.Send(r.pid, members)
	return nil
}

func (r *roster) Receive(c actor.Context) {
	switch m := c.Message().(type) {
	case cluster.Members:
		r.members = m
		for _, member := range m {
			c.Watch(actor.NewPID(member.Address(), rosterName))
		}
	case *actor.Terminated:
		r.members = slices.DeleteFunc(r.members, func(member *cluster.Member) bool { return member.Address() == m.Who.Address })
	default:
		return
	}
	r.cluster.MemberList.UpdateClusterTopology(slices.Clone(r.members))
	select {
	case r.sizes <- len(r.members):
	default:
	}
}
