package actors

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// arrive adds a handshake of the given user, waiting on a pretended clock. It
// returns the handshake, and the one that was dropped for it.
func arrive(p *pending, uid int, now *time.Time) (added, evicted *connActor) {
	entry := &pendingEntry{actor: new(connActor), source: source{uid: uid}}
	for range 3 {
		evicted, wait := p.tryAdd(entry, *now)
		if wait == 0 {
			return entry.actor, evicted
		}
		*now = now.Add(wait)
	}
	return nil, nil
}

func TestAFloodDropsOnlyItsOwnHandshakesAndKeepsTheQueueMoving(t *testing.T) {
	const kernelQueue = 4096
	var p pending
	start := time.Now()
	now := start
	slow, _ := arrive(&p, 1, &now)
	proven, _ := arrive(&p, 2, &now)
	p.progress(proven)(true)
	for range maxPending + kernelQueue {
		added, evicted := arrive(&p, 2, &now)
		require.NotNil(t, added)
		require.True(t, evicted != slow && evicted != proven)
		require.LessOrEqual(t, len(p.queue), maxPending)
	}
	require.Less(t, now.Sub(start), 3*evictAfter)

	for len(p.queue) > 0 {
		p.remove(p.queue[0].actor)
	}
	require.Empty(t, p.strangers)
	lull := now
	for range maxPending + 1 {
		arrive(&p, 2, &now)
	}
	require.Equal(t, evictAfter, now.Sub(lull), "after a lull a crowd has its full time again")
}

func TestProvenHandshakesAreNeverDropped(t *testing.T) {
	var p pending
	now := time.Now()
	for range maxPending {
		a, _ := arrive(&p, 1, &now)
		p.progress(a)(true)
	}
	added, _ := arrive(&p, 2, &now)
	require.Nil(t, added)
}

func TestAHandshakeThatMovesOutlastsOneThatStalls(t *testing.T) {
	var p pending
	now := time.Now().Add(-time.Minute)
	moving, _ := arrive(&p, 1, &now)
	stalled, _ := arrive(&p, 1, &now)
	for range maxPending - 2 {
		arrive(&p, 1, &now)
	}
	p.progress(moving)(false)
	_, evicted := arrive(&p, 1, &now)
	require.Same(t, stalled, evicted)
}
