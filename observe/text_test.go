package observe

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/snapshot"
)

func TestAServicesUnreceivedMessagesAreOneRowForEachPeer(t *testing.T) {
	all := world(nil, nil, nil)
	for tag := range 20 {
		all[0].Unreceived = append(all[0].Unreceived, snapshot.Messages{
			Place: snapshot.Place{Space: "spindle/rpc"}, From: peerAt(1 + tag%2), Tag: uint64(tag), Size: 3, Count: 2,
		})
	}
	text := textOf(t, all)
	assert.Contains(t, text, `unreceived: 20 from rank 2 in space "spindle/rpc", 60 B in all`)
	assert.Equal(t, 2, strings.Count(text, "unreceived"))
}

func textOf(t *testing.T, all []snapshot.Process) string {
	t.Helper()
	var b strings.Builder
	require.NoError(t, Picture{Jobs: []Job{{Processes: all}}}.WriteText(&b))
	return b.String()
}

func TestCallsThatReadTheSameAreOneRow(t *testing.T) {
	all := world(nil, nil)
	call := func(function string, place snapshot.Place, tag int) {
		all[0].Calls = append(all[0].Calls, snapshot.Call{
			Function: function, Blocked: time.Duration(59-len(all[0].Calls)) * time.Second,
			Waits: []snapshot.Wait{{Place: place, Op: "recv", Peer: new(peerAt(1)), Tag: uint64(tag)}},
		})
	}
	for n := range 20 {
		call("rpc.Call", snapshot.Place{Space: "spindle/rpc"}, n)
	}
	for n := range 2 * (shownCalls + 1) {
		call("group.Recv", inWorld, n/2)
	}
	text := textOf(t, all)
	assert.Contains(t, text, "  rpc.Call, for 59s, and 19 more like it\n")
	assert.Equal(t, 1, strings.Count(text, "rpc.Call"))
	assert.Equal(t, shownCalls-1, strings.Count(text, ", and 1 more like it\n"), "the program's own tags keep calls apart")
	assert.Contains(t, text, "... and 4 more calls\n")
}

func TestConnectionsAreListedByPlugin(t *testing.T) {
	all := world(make([]calls, 14)...)
	for n := range all[0].Connections {
		all[0].Connections[n].Plugin = "tcp"
	}
	c := all[0].Connections
	c[0].Plugin, c[1].Plugin, c[2].State = "shm", "shm", "lost"
	text := textOf(t, all)
	assert.Contains(t, text, "  connections: shm to rank 1 and rank 2; tcp to rank 4, rank 5, ")
	assert.Contains(t, text, "rank 11 and 2 more\n")
	assert.Equal(t, 1, strings.Count(text, "connections:"), "those without a plugin have not been made")
}
