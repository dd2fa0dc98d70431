package profile_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
	"github.com/spindle-go/spindle/profile"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func open(t *testing.T, config spindle.Config) (*spindle.Node, spindle.Contact) {
	config.IgnoreEnv, config.LogLevel = true, "error"
	node, err := spindle.Open(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = node.Close() })
	l, err := node.Listen("127.0.0.1:0")
	require.NoError(t, err)
	return node, spindle.Contact{Name: node.Name(), ID: node.ID(), Addr: l.Addr()}
}

// world is a group whose members are nodes of this process.
type world []*group.Group

func newWorld(t *testing.T, size int, config spindle.Config) (w world) {
	roster := group.Roster{ID: rand.Text(), Name: "world"}
	var nodes []*spindle.Node
	for rank := range size {
		config.Name = fmt.Sprint("n", rank)
		node, contact := open(t, config)
		nodes, roster.Members = append(nodes, node), append(roster.Members, contact)
	}
	for _, node := range nodes {
		g, err := group.New(patient(t), node, roster)
		require.NoError(t, err)
		w = append(w, g)
	}
	return w
}

func (w world) together(t *testing.T, f func(*group.Group) error) {
	t.Helper()
	errs := make([]error, len(w))
	var wg sync.WaitGroup
	for rank, g := range w {
		wg.Go(func() { errs[rank] = f(g) })
	}
	wg.Wait()
	require.NoError(t, errors.Join(errs...))
}

func (w world) close(t *testing.T) {
	t.Helper()
	w.together(t, func(g *group.Group) error { return errors.Join(g.Close(), g.Node().Close()) })
}

func with(p profile.Profile, peer profile.Peer) profile.Traffic {
	for _, t := range p.Peers {
		if t.Peer == peer {
			return t
		}
	}
	return profile.Traffic{Peer: peer}
}

// The stages of the pattern. Each includes the earlier ones.
const (
	messages = iota + 1
	groupsAndWindows
	collectives
)

const patternRanks = 4

// pattern is testdata/pattern.c. Change both or neither.
func (w world) pattern(t *testing.T, stage int) {
	const room = 1 << 20
	ctx := patient(t)
	w.together(t, func(g *group.Group) (err error) {
		for i, size := range []int{0, 1, 2, 3, 4, 7, 8, 1023, 1024, 65535, 65536, room} {
			to, from := (g.Rank()+i%3)%g.Size(), (g.Rank()+g.Size()-i%3)%g.Size()
			if _, err := g.SendRecv(ctx, to, spindle.Tag(i), make([]byte, size), from, spindle.Match{Tag: spindle.Tag(i)}, make([]byte, room)); err != nil {
				return err
			}
		}
		if stage == messages {
			return nil
		}
		return groupTraffic(ctx, g, stage)
	})
	if stage == messages {
		return
	}
	for rank, g := range w {
		next, _ := g.Member((rank + 1) % len(w))
		window, err := w[(rank+1)%len(w)].Node().Alloc(4096, spindle.AccessRead|spindle.AccessWrite|spindle.AccessAtomic)
		require.NoError(t, err)
		conn, err := g.Node().DeclareContact(next)
		require.NoError(t, err)
		remote, err := conn.Attach(ctx, window.Key())
		require.NoError(t, err)
		require.NoError(t, remote.Put(ctx, 0, make([]byte, 40)))
		require.NoError(t, remote.Get(ctx, 1024, make([]byte, 500)))
		_, err = remote.FetchAdd(ctx, 2048, 1)
		require.NoError(t, err)
		_, err = remote.CompareSwap(ctx, 3072, 0, 1)
		require.NoError(t, err)
		require.NoError(t, errors.Join(remote.Flush(ctx), remote.Close(), window.Close()))
	}
}

func groupTraffic(ctx context.Context, g *group.Group, stage int) error {
	const root, block = 1, 24
	half, err := g.Split(ctx, g.Rank()%2, -g.Rank())
	if err != nil {
		return err
	}
	half.SetName("half")
	other := 1 - half.Rank()
	if _, err := half.SendRecv(ctx, other, 0, make([]byte, 100*(g.Rank()+1)), other, spindle.AnyTag, make([]byte, 1000)); err != nil {
		return err
	}
	if stage == collectives {
		if err := half.Bcast(ctx, 0, make([]byte, 1000)); err != nil {
			return err
		}
	}
	one, all := make([]byte, block), make([]byte, block*g.Size())
	for _, call := range []struct {
		name string
		run  func(*group.Group) error
	}{
		{"Barrier", func(g *group.Group) error { return g.Barrier(ctx) }},
		{"Bcast", func(g *group.Group) error { return g.Bcast(ctx, root, one) }},
		{"Reduce", func(g *group.Group) error { return group.Reduce(ctx, g, root, group.Sum, one) }},
		{"AllReduce", func(g *group.Group) error { return group.AllReduce(ctx, g, group.Sum, one) }},
		{"Gather", func(g *group.Group) error { return group.Gather(ctx, g, root, one, all) }},
		{"Scatter", func(g *group.Group) error { return group.Scatter(ctx, g, root, all, one) }},
		{"AllGather", func(g *group.Group) error { return group.AllGather(ctx, g, one, all) }},
		{"AllToAll", func(g *group.Group) error { return group.AllToAll(ctx, g, all, all) }},
	} {
		dup, err := g.Dup(ctx)
		if err != nil {
			return err
		}
		if dup.SetName(call.name); stage == collectives {
			err = call.run(dup)
		}
		if err := errors.Join(err, dup.Close()); err != nil {
			return err
		}
	}
	return half.Close()
}
