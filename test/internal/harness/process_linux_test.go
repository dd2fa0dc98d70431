package harness

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
)

// watchExit says what such a wait can do to a scene.
func TestNoSystemCallWaitsForALivePeer(t *testing.T) {
	Scene{Apart: true}.Run(t, func(s *Side) {
		stacks := make([]byte, 1<<20)
		assert.NotContains(s, string(stacks[:runtime.Stack(stacks, true)]), "os.(*Process).Wait")
	}, func(*Side) {})
}
