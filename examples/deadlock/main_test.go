package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// That it hangs otherwise, and why, is a test of spindle ps.
func TestWithTheRightTagEveryRankGetsTheSum(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	roster := group.Roster{ID: rand.Text()}
	var nodes []*spindle.Node
	for rank := range 4 {
		node, err := spindle.Open(spindle.Config{Name: fmt.Sprint(rank), IgnoreEnv: true})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, node.Close()) })
		l, err := node.Listen("127.0.0.1:0")
		require.NoError(t, err)
		nodes, roster.Members = append(nodes, node), append(roster.Members, spindle.Contact{Name: node.Name(), ID: node.ID(), Addr: l.Addr()})
	}
	var ranks sync.WaitGroup
	for _, node := range nodes {
		world, err := group.New(ctx, node, roster)
		require.NoError(t, err)
		ranks.Go(func() {
			sum, err := addRanks(ctx, world, true)
			assert.NoError(t, err)
			assert.Equal(t, 6.0, sum)
		})
	}
	ranks.Wait()
}
