package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

// asExample makes the test binary, and the copies that it starts, run the example.
const asExample = "RUN_AS_EXAMPLE"

func TestMain(m *testing.M) {
	if os.Getenv(asExample) != "" {
		main()
		return
	}
	goleak.VerifyTestMain(m)
}

func TestThePoolFinishesEveryJobOnceThoughAWorkerIsKilled(t *testing.T) {
	for _, plugins := range []string{"", "tcp"} {
		var logs strings.Builder
		cmd := exec.CommandContext(t.Context(), os.Args[0])
		cmd.Env = []string{asExample + "=1", "SPINDLE_PLUGINS=" + plugins, "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + t.TempDir()}
		cmd.Stderr = &logs
		out, err := cmd.Output()
		require.NoError(t, err, "%s%s", out, &logs)
		assert.Equal(t, "a worker died with job 50\n100 jobs done; the squares add up to 338350\n", string(out))
	}
}
