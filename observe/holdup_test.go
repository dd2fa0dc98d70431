package observe

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/spindle-go/spindle/snapshot"
)

func TestAHoldupHasThoseWhomNoRunningRankCouldRelease(t *testing.T) {
	all := world(calls{{1}}, calls{{2}}, nil, calls{{2, 4}}, nil, calls{{Any}})
	all[2].State, all[2].Reason, all[4].State = snapshot.Missing, "it is stopped", snapshot.Running
	assert.Equal(t, []Holdup{{
		Process: 2, Waiters: []int{0, 1}, Text: "rank 0 and rank 1 wait, directly or not, for rank 2, which is stopped (pid 3)",
	}}, newRoster(all).holdups())

	all[4].State = snapshot.Blocked
	assert.Equal(t, []int{0, 1, 3, 5}, newRoster(all).holdups()[0].Waiters)
	all[2].Reason = reasonUnseen
	assert.Empty(t, newRoster(all).holdups())
}
