package main

import (
	"errors"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/cluster"
	"github.com/asynkron/protoactor-go/cluster/identitylookup/disthash"
	grpcremote "github.com/asynkron/protoactor-go/remote"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/remote"
)

type member struct {
	remote  *remote.Remote
	cluster *cluster.Cluster
	roster  *roster
}

// startMember has all that differs from a cluster over gRPC.
func startMember(node *spindle.Node) (*member, error) {
	// The first resolver wins, so ours is started first.
	r, err := remote.Start(node, "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	// The cluster insists on a gRPC remote. That gets no traffic, so it stays on
	// loopback, and must give the system the address that it has already.
	unused := grpcremote.Configure("127.0.0.1", 0, grpcremote.WithAdvertisedHost(r.Address()))

	m := &member{remote: r, roster: newRoster()}
	kind := cluster.NewKind(counterKind, actor.PropsFromProducer(func() actor.Actor { return &counter{} }))
	m.cluster = cluster.New(node.System(), cluster.Configure("counters", m.roster, disthash.New(), unused, cluster.WithKinds(kind)))
	m.cluster.StartMember()
	return m, nil
}

func (m *member) card() card { return card{ID: m.cluster.ActorSystem.ID, Address: m.remote.Address()} }

func (m *member) stop() error {
	m.cluster.Shutdown(false)
	// Gossip for a member that has died may still be queued.
	if err := m.remote.Close(); !errors.Is(err, spindle.ErrPeerLost) {
		return err
	}
	return nil
}
