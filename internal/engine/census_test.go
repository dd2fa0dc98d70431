package engine

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

// A window that closes waits like this for its peers, on no connection.
func TestACensusListsAWaitWithoutAConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, err := New(Options{Poll: PollSleep, NodeBudget: 1 << 20})
		require.NoError(t, err)
		defer func() { require.NoError(t, e.Close(context.Background())) }()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() { _, _ = newRequest(kindFlush, e.Space(""), nil, nil).Wait(ctx) }()
		synctest.Wait()
		waiters := e.Census(true).Waiters
		require.Len(t, waiters, 1)
		require.True(t, waiters[0].Waits[0].Moving)
	})
}
