package model

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	maxDepth     = 200_000
	maxMemoryMiB = 1024

	// What the verifier says of a fault.
	deadlock = "invalid end state"
	violated = "assertion violated"
)

func TestTheRingKeepsOrderAndLosesNoWakeUp(t *testing.T) {
	prove(t, "ring.pml", "DOORBELL", "SELF FRAMES=4", "SELF BULK_FRAMES FRAMES=5")
}

func TestTheHandOverOfPollingStrandsNobody(t *testing.T) {
	prove(t, "turns.pml", "DOORBELL", "SELF", "HANDLER MESSAGES=2", "HANDLER SENDER", "CANCEL WITHOUT_TICK", "WITHOUT_TICK MESSAGES=2")
}

func TestFaultsPlantedInTheRingAreFound(t *testing.T) {
	refute(t, "ring.pml", map[string]string{
		"FAULT_NO_SEND_FENCE":                deadlock,
		"FAULT_NO_ARM_FENCE":                 deadlock,
		"FAULT_NO_REPORT_FENCE":              deadlock,
		"FAULT_NO_LOOK_FOR_FRAME":            deadlock,
		"FAULT_NO_LOOK_FOR_ROOM":             deadlock,
		"FAULT_LATE_SILENCE":                 deadlock,
		"FAULT_LAZY_BULK_REPORT BULK_FRAMES": deadlock,
		"FAULT_STAMP_FIRST":                  violated,
		"FAULT_EARLY_REPORT":                 violated,
		"FAULT_NO_LOOK_AFTER_FAILURE SELF":   violated,
	})
}

func TestFaultsPlantedInTheHandOverAreFound(t *testing.T) {
	refute(t, "turns.pml", map[string]string{
		"FAULT_NO_HAND_OVER":              violated,
		"FAULT_NO_SUCCESSOR WITHOUT_TICK": violated,
		"FAULT_NO_KICK SELF":              violated,
		"FAULT_PARK_BLINDLY":              violated,
		"FAULT_TICK_NOT_RESET":            violated,
		"FAULT_WATCHER_DOES_NOT_ROUSE":    violated,
	})
}

// prove requires a complete search without an error for each set of switches.
func prove(t *testing.T, model string, variants ...string) {
	needTools(t)
	t.Parallel()
	for _, switches := range variants {
		t.Run(switches, func(t *testing.T) {
			t.Parallel()
			report := search(t, model, switches)
			require.Zero(t, figure(t, report, `errors: (\d+)`), report)
			require.Contains(t, report, "Full statespace search")
			require.Regexp(t, `assertion violations\s+\+`, report)
			require.Regexp(t, `invalid end states\s+\+`, report)
			for _, cutShort := range []string{"Search not completed", "max search depth too small", "out of memory"} {
				require.NotContains(t, report, cutShort)
			}
			t.Logf("%d states", figure(t, report, `(\d+) states, stored`))
		})
	}
}

// refute requires that the search ends with the given complaint.
func refute(t *testing.T, model string, faults map[string]string) {
	needTools(t)
	t.Parallel()
	for switches, complaint := range faults {
		t.Run(switches, func(t *testing.T) {
			t.Parallel()
			report := search(t, model, switches)
			assert.Equal(t, 1, figure(t, report, `errors: (\d+)`), report)
			assert.Contains(t, report, "pan:1: "+complaint)
		})
	}
}

func needTools(t *testing.T) {
	testkit.NeedFull(t)
	for _, tool := range []string{"spin", "gcc"} {
		if _, err := exec.LookPath(tool); err != nil {
			require.Empty(t, os.Getenv("CI"), "CI must check the models: %v", err)
			t.Skipf("the models need spin and gcc: %v", err)
		}
	}
}

// search builds the verifier of a model, runs it and returns its report.
func search(t *testing.T, model, switches string) string {
	source, err := os.ReadFile(model)
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, model), source, 0o600))
	run := func(program string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%v: %s", cmd, output)
		return string(output)
	}

	var defines []string
	for name := range strings.FieldsSeq(switches) {
		defines = append(defines, "-D"+name)
	}
	run("spin", append(defines, "-a", model)...)
	// Optimising would take longer than the searches do.
	run("gcc", "-O0", "-w", "-DSAFETY", "-DNOFAIR", fmt.Sprint("-DMEMLIM=", maxMemoryMiB), "-o", "pan", "pan.c")
	return run(filepath.Join(dir, "pan"), "-n", "-w22", fmt.Sprint("-m", maxDepth))
}

func figure(t *testing.T, report, pattern string) int {
	match := regexp.MustCompile(pattern).FindStringSubmatch(report)
	require.NotNil(t, match, "no %q in:\n%s", pattern, report)
	n, err := strconv.Atoi(match[1])
	require.NoError(t, err)
	return n
}
