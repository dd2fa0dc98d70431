package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The example is built apart from the test, and so never with -race: Proto.Actor's
// cluster sets the system's address and its own tables without a lock.
func TestVirtualActorsOfAKilledMemberComeBackOnTheOthers(t *testing.T) {
	example := filepath.Join(t.TempDir(), "cluster")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-race=false", "-o", example, ".").CombinedOutput()
	require.NoError(t, err, "%s", out)

	for _, plugins := range []string{"", "tcp"} {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		var logs strings.Builder
		cmd := exec.CommandContext(ctx, example)
		cmd.Env, cmd.Stderr, cmd.WaitDelay = []string{"SPINDLE_PLUGINS=" + plugins}, &logs, 10*time.Second
		out, err := cmd.Output()
		cancel()
		require.NoError(t, err, "%s%s", out, &logs)

		var moved, stayed, carried int
		_, err = fmt.Sscanf(string(out), "the cluster has 3 members\none was killed, and 2 are left\n"+
			"%d counters began anew elsewhere, and %d kept their count\nSpindle carried %d messages from here\n", &moved, &stayed, &carried)
		require.NoError(t, err, "%s", out)
		assert.Positive(t, moved)
		assert.Equal(t, counters, moved+stayed, "%s%s", out, &logs)
		assert.GreaterOrEqual(t, carried, moved)
	}
}
