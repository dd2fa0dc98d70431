package jobs

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPsFollowsACycleAcrossNetworkNamespaces(t *testing.T) {
	screen := onTwoHosts(t, 1, 4, "rank ring", plain(4))
	assert.Contains(t, screen, "DEADLOCK: rank 0 waits for rank 1, which waits for rank 2, which waits for rank 3, which waits for rank 0")
	assert.Regexp(t, `rank 2  blocked .*\n  group.Group.Recv at .*stuck.go:`, screen)
}

func TestPsNamesAWaitForARankThatHasExited(t *testing.T) {
	assert.Contains(t, launch(t, "spindle run -n 2 rank orphan").succeeds(), "DEADLOCK: rank 0 waits for rank 1, which has gone")
}
