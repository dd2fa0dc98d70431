package group_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
)

// crew is a group whose members are nodes of this process.
type crew struct {
	t        *testing.T
	ctx      context.Context
	nodes    []*spindle.Node
	contacts []spindle.Contact
	groups   []*group.Group
}

func newCrew(t *testing.T, size int, plugins ...string) *crew {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	c := &crew{t: t, ctx: ctx}
	for rank := range size {
		node, contact := c.open(fmt.Sprint("n", rank), plugins)
		c.nodes, c.contacts = append(c.nodes, node), append(c.contacts, contact)
	}
	roster := group.Roster{ID: rand.Text(), Name: "crew", Members: c.contacts}
	for _, node := range c.nodes {
		g, err := group.New(ctx, node, roster)
		require.NoError(t, err)
		c.groups = append(c.groups, g)
	}
	return c
}

func (c *crew) open(name string, plugins []string) (*spindle.Node, spindle.Contact) {
	node, err := spindle.Open(spindle.Config{Name: name, Plugins: plugins, IgnoreEnv: true, LogLevel: "error"})
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = node.Close() })
	l, err := node.Listen("127.0.0.1:0")
	require.NoError(c.t, err)
	return node, spindle.Contact{Name: name, ID: node.ID(), Addr: l.Addr()}
}

// kill makes a member's connections end as its death would, and stops its listener.
func (c *crew) kill(rank int) {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	for i, peer := range c.contacts {
		if conn, err := c.nodes[rank].DeclareContact(peer); err == nil && i != rank {
			conn.Abort()
		}
	}
	_ = c.nodes[rank].Shutdown(ended)
}

// together runs f on every group that is not nil, and returns the errors by index.
func together(groups []*group.Group, f func(*group.Group) error) []error {
	errs := make([]error, len(groups))
	var wg sync.WaitGroup
	for i, g := range groups {
		if g != nil {
			wg.Go(func() { errs[i] = f(g) })
		}
	}
	wg.Wait()
	return errs
}

func (c *crew) all(f func(*group.Group) error) {
	c.t.Helper()
	require.NoError(c.t, errors.Join(together(c.groups, f)...))
}

// derive returns each member's new group.
func (c *crew) derive(from []*group.Group, f func(*group.Group) (*group.Group, error)) []*group.Group {
	c.t.Helper()
	made := make([]*group.Group, len(c.groups))
	require.NoError(c.t, errors.Join(together(from, func(g *group.Group) (err error) {
		made[g.WorldRank(g.Rank())], err = f(g)
		return err
	})...))
	return made
}

func (c *crew) without(ranks ...int) []*group.Group {
	rest := append([]*group.Group(nil), c.groups...)
	for _, rank := range ranks {
		rest[rank] = nil
	}
	return rest
}

func requireLost(t *testing.T, err error, rank int) {
	t.Helper()
	lost, ok := errors.AsType[*group.LostError](err)
	require.True(t, ok, "%v", err)
	require.Equal(t, rank, lost.Rank, "%v", err)
	require.ErrorIs(t, err, spindle.ErrPeerLost)
	require.ErrorContains(t, err, fmt.Sprint("rank ", rank))
}
