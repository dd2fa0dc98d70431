package observe

import (
	"strings"
	"testing"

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
	var b strings.Builder
	require.NoError(t, Picture{Jobs: []Job{{Processes: all}}}.WriteText(&b))
	assert.Contains(t, b.String(), `unreceived: 20 from rank 2 in space "spindle/rpc", 60 B in all`)
	assert.Equal(t, 2, strings.Count(b.String(), "unreceived"))
}
