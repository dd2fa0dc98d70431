package group_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
	"github.com/spindle-go/spindle/snapshot"
)

func TestAnyMemberGathersAllSnapshotsWithoutTheirPrograms(t *testing.T) {
	c := newCrew(t, 5)
	c.all(func(g *group.Group) error {
		for rank, p := range g.Snapshots(c.ctx) {
			assert.Equal(t, c.contacts[rank].ID, p.ID)
			assert.Equal(t, rank, p.Rank)
			assert.NotEqual(t, snapshot.Missing, p.State, p.Reason)
		}
		return nil
	})
	backwards := c.derive(c.groups, func(g *group.Group) (*group.Group, error) { return g.Split(c.ctx, 0, -g.Rank()) })
	assert.Equal(t, "n4", backwards[1].Snapshots(c.ctx)[0].Name)
	c.all(func(g *group.Group) error {
		assert.Empty(t, g.Lost())
		return g.Barrier(c.ctx)
	})
}

func TestAMemberThatHasGoneOrDoesNotAnswerIsMissing(t *testing.T) {
	c := newCrew(t, 3)
	c.kill(1)
	_, err := c.groups[0].Recv(c.ctx, 1, spindle.AnyTag, nil)
	requireLost(t, err, 1)

	entered, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	c.nodes[2].Handle(spindle.AnyTag, func(spindle.Message) {
		close(entered)
		<-release
	})
	conn, err := c.nodes[0].DeclareContact(c.contacts[2])
	require.NoError(t, err)
	require.NoError(t, conn.Send(c.ctx, 1, nil))
	<-entered

	ctx, cancel := context.WithTimeout(c.ctx, 50*time.Millisecond)
	defer cancel()
	all := c.groups[0].Snapshots(ctx)
	assert.NotEqual(t, snapshot.Missing, all[0].State)
	assert.Equal(t, []string{"it has been lost", "it does not answer"}, []string{all[1].Reason, all[2].Reason})
	assert.Equal(t, []bool{true, false}, []bool{all[1].Gone, all[2].Gone})
}
