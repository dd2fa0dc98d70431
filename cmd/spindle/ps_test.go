package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/testkit"
)

// psUntil runs ps until it prints all of wanted: ranks cannot say that they are blocked.
func (h host) psUntil(wanted ...string) (screen string) {
	h.t.Helper()
	for end := time.Now().Add(patience); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		screen, _ = h.run(0, "ps")
		seen := true
		for _, want := range wanted {
			seen = seen && strings.Contains(screen, want)
		}
		if seen {
			return screen
		}
	}
	require.FailNow(h.t, "not seen", "%q in:\n%s", wanted, screen)
	return screen
}

// end stops a launcher in order, so that it leaves no socket.
func (p *process) end() {
	_ = p.Process.Signal(syscall.SIGTERM) // it may have ended
	_ = p.Wait()
}

func TestPsSaysWhatIsWrongOrThatNothingRuns(t *testing.T) {
	h := newHost(t)
	stdout, stderr := h.run(0, "ps")
	assert.Empty(t, stdout)
	assert.Equal(t, "no node of yours is running\n", stderr)
	_, stderr = h.run(exitFailure, "ps heat")
	assert.Contains(t, stderr, `no job "heat"`)
	_, stderr = h.run(exitUsage, "ps --timeout 0s")
	assert.Contains(t, stderr, "more than 0")
	h.run(exitUsage, "ps a b")
}

func TestPsExplainsTheExample(t *testing.T) {
	t.Parallel()
	example := filepath.Join(t.TempDir(), "deadlock")
	require.NoError(t, testkit.Build(example, "../../examples/deadlock"))
	before, _, _ := strings.Cut(string(got(os.ReadFile("../../examples/deadlock/main.go"))), "group.RecvSlice")
	explanation := []string{
		"DEADLOCK: ", "hint: rank 2 wants tag 7, but the message that it has from rank 1 has tag 8",
		fmt.Sprintf("examples/deadlock/main.go:%d, for ", strings.Count(before, "\n")+1),
		`AllReduce, collective 1 in group "world", 8 B, Max of float64`, `unreceived: 1 from rank 1 in group "world", tag 8, 8 B, float64`,
	}

	t.Run("in one screen", func(t *testing.T) {
		h := newHost(t)
		defer h.command("run -n 3", example).start().end()
		screen := h.psUntil(explanation...)
		assert.LessOrEqual(t, strings.Count(screen, "\n"), 23, screen)

		list, _ := h.run(0, "kill --list --json")
		id := objects(t, list)[0]["job"].(string)
		both := fmt.Sprintf("%.0f %s", objects(t, list)[0]["id"], id)
		assert.Contains(t, screen, "job "+both+": deadlock")
		_, stderr := h.run(exitFailure, "ps deadlock --timeout 1ns")
		assert.Contains(t, stderr, "did not within 1ns")
		_, stderr = h.run(exitUsage, "kill deadlock")
		assert.Contains(t, stderr, "kill --list")
		for _, name := range []string{id, both, "deadlock", "./deadlock", example, "deadlock " + id} {
			stdout, _ := h.run(0, "ps --json", name)
			jobs := objects(t, stdout)
			require.Len(t, jobs, 1)
			assert.Equal(t, fmt.Sprintf("%.0f", objects(t, list)[0]["id"]), jobs[0]["id"])
			assert.Subset(t, jobs[0], map[string]any{"version": 1.0, "launched": true})
			assert.Len(t, jobs[0]["processes"], 3)
		}
	})
	t.Run("beside a rank that has not started", func(t *testing.T) {
		h := newHost(t)
		defer h.command("run -n 3 sh -c", `[ $SPINDLE_JOB_RANK = 1 ] && exec sleep 600; `+example).start().end()
		screen := h.psUntil("rank 0  blocked", "rank 1  not started", "rank 2  blocked", "job.Join at ")
		assert.NotContains(t, screen, "eadlock:")
	})
	t.Run("by the name of its wrapper", func(t *testing.T) {
		h := newHost(t)
		defer h.command("run -n 3 sh -c", "exec "+example).start().end()
		h.psUntil("DEADLOCK")
		screen, _ := h.run(0, "ps sh")
		assert.Contains(t, screen, "deadlock, 3 processes")
	})
	t.Run("beside a rank that has exited", func(t *testing.T) {
		h := newHost(t)
		defer h.command("run -n 2 sh -c", `[ $SPINDLE_JOB_RANK = 1 ] || exec sleep 600`).start().end()
		h.psUntil("rank 0  not started", "rank 1  missing: it has exited with status 0")
	})
	t.Run("under mpiexec", func(t *testing.T) {
		mpiexec, err := exec.LookPath("mpiexec.hydra")
		if err != nil && os.Getenv("CI") != "true" {
			t.Skip("MPICH's mpiexec.hydra is not installed")
		}
		require.NoError(t, err)
		h := newHost(t)
		p := h.command("-hosts 127.0.0.1 -iface lo -n 3", example)
		p.Path, p.Args[0] = mpiexec, mpiexec
		defer p.start().end()
		h.psUntil(explanation...)
	})
}
