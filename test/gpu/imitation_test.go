package gpu

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/cuda"
	"github.com/spindle-go/spindle/internal/device/fakecuda"
)

// The loader reads LD_LIBRARY_PATH when a process starts, so the cuda subtests run
// in a second one. Their pattern leaves this test without a subtest there.
func TestTheBindingPlaysTheScenesOfAGPU(t *testing.T) {
	t.Parallel()
	t.Run("imitation", func(t *testing.T) {
		if _, err := cuda.Open(0); err == nil {
			t.Skip("the cuda subtests have a driver in this process")
		}
		library := "LD_LIBRARY_PATH=" + fakecuda.Build(t)
		if rest := os.Getenv("LD_LIBRARY_PATH"); rest != "" {
			library += ":" + rest
		}
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, os.Args[0], "-test.v", "-test.timeout=2m", "-test.run=/^cuda$")
		cmd.Env, cmd.WaitDelay = append(os.Environ(), library, "CUDA_VISIBLE_DEVICES=0", "GORACE=atexit_sleep_ms=0"), 10*time.Second
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		require.NotContains(t, string(out), noGPU)
		require.Regexp(t, `--- PASS: \w+/cuda/`, string(out))
	})
}
