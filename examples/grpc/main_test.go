package main

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

// asExample makes the test binary, and the copy that it starts, run the example.
const asExample = "RUN_AS_EXAMPLE"

func TestMain(m *testing.M) {
	if os.Getenv(asExample) != "" {
		main()
		return
	}
	goleak.VerifyTestMain(m)
}

func TestUnaryAndStreamingCallsReachAnotherProcess(t *testing.T) {
	for _, setting := range []string{"SPINDLE_PLUGINS=", "SPINDLE_PLUGINS=tcp"} {
		cmd := exec.CommandContext(t.Context(), os.Args[0])
		cmd.Env = []string{asExample + "=1", setting, "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + t.TempDir()}
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s: %s", setting, out)
		assert.Equal(t, "unary Check: SERVING\nstreaming Watch: SERVING\n", string(out), setting)
	}
}
