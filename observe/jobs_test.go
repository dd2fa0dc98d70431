package observe

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/snapshot"
)

func TestALaunchedJobIsFoundByTheIDThatItsOwnDumpPrints(t *testing.T) {
	launched := Job{ID: "65537", Launched: true, Processes: world(nil, nil)}
	assert.True(t, launched.fits(jobOfGroup(launched.Processes).ID))
}

func TestAJobKeepsItsIDWhenALaterProcessConnectsAndIsFoundByAnEarlierOne(t *testing.T) {
	server := snapshot.Process{ID: "ZZZZZZZZZZ", PID: 1}
	client := snapshot.Process{ID: "AAAAAAAAAA", PID: 2, Connections: []snapshot.Connection{{Peer: snapshot.Peer{ID: server.ID}}}}
	both := connectedJobs([]snapshot.Process{client, server})
	require.Len(t, both, 1)
	assert.Equal(t, connectedJobs([]snapshot.Process{server})[0].ID, both[0].ID)
	assert.True(t, both[0].fits(connectedJobs([]snapshot.Process{client})[0].ID))
	assert.False(t, both[0].fits("other/"))
}
