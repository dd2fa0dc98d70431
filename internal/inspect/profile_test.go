package inspect

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/profile"
)

func countingProfiler() (p *profiler, inWorld *event.Space) {
	p, inWorld = &profiler{node: new(Node), tally: newTally()}, new(event.Space)
	inWorld.SetLabels(&event.Labels{Group: "w", World: "w", Size: 2})
	p.node.world.Store(inWorld.Labels())
	return p, inWorld
}

func TestCountingAllocatesNothing(t *testing.T) {
	p, space := countingProfiler()
	a, b := &event.Peer{ID: "a"}, &event.Peer{ID: "b"}
	events := []event.Event{
		{Kind: event.Complete, Op: event.OpSend, Peer: a, Space: space},
		{Kind: event.Access, Peer: b, Space: space, Fetched: 1},
		{Kind: event.CollectiveBegin, Space: space, Root: -1},
	}
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		for i := range events {
			p.Record(&events[i])
		}
	}))
}

func TestStrangersBeyondTheLimitAreCountedTogetherAndCrowdOutNoMember(t *testing.T) {
	p, inWorld := countingProfiler()
	send := func(id string, space *event.Space) {
		p.Record(&event.Event{Kind: event.Complete, Op: event.OpSend, Peer: &event.Peer{ID: id}, Space: space, Len: 1})
	}
	const room = maxProfilePeers + 2
	for i := range room + 100 {
		send(fmt.Sprint(i), new(event.Space))
	}
	send("member", inWorld)
	assert.Len(t, p.tally.peers, room+2)
	assert.Equal(t, profile.Count{Messages: 100, Bytes: 100}, p.tally.peers[otherPeers].External)
	assert.Contains(t, p.tally.peers, peerKey{id: "member"})
}
