package main

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle/cuda"
	"github.com/spindle-go/spindle/internal/device/fakecuda"
)

// asProgram makes the test binary the example, which starts a copy of itself.
const asProgram = "GPU_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	goleak.VerifyTestMain(m)
}

func run(t *testing.T, env ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, os.Args[0])
	cmd.Env, cmd.WaitDelay = append(append(os.Environ(), asProgram+"=1", "GORACE=atexit_sleep_ms=0"), env...), 10*time.Second
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func bytesComeBack(t *testing.T, env ...string) {
	for _, plugin := range []string{"shm", "tcp"} {
		out, err := run(t, append(env, "SPINDLE_PLUGINS="+plugin)...)
		require.NoError(t, err, out)
		assert.Regexp(t, "^8388608 bytes left .+ and came back, over "+plugin+"\n$", out)
	}
}

func TestTheBytesComeBackOnTheImitation(t *testing.T) {
	library := "LD_LIBRARY_PATH=" + fakecuda.Build(t)
	bytesComeBack(t, library)
	bytesComeBack(t, library, "FAKECUDA_FAIL=cuIpcOpenMemHandle_v2:217") // GPUs without peer access
	bytesComeBack(t, library, "FAKECUDA_KIND=managed")
}

func TestTheBytesComeBackOnAGPU(t *testing.T) {
	if _, err := cuda.Open(0); err != nil {
		t.Skip(err)
	}
	bytesComeBack(t)
}

func TestWithoutAGPUItSaysWhatIsMissing(t *testing.T) {
	out, err := run(t, "CUDA_VISIBLE_DEVICES=")
	assert.Error(t, err)
	assert.Regexp(t, "cuda: .*(install|no GPU is visible|needs Linux)", out)
}
