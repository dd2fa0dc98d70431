package jobs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// byHand starts a process for each rank, the last first, and returns all their output.
func byHand(t *testing.T, ranks int, line, rankVariable string, env ...string) (output string) {
	var started []*process
	for rank := ranks - 1; rank >= 0; rank-- {
		started = append(started, launch(t, line, append(slices.Clip(env), fmt.Sprint(rankVariable, "=", rank))...))
	}
	for _, p := range started {
		output += p.succeeds()
	}
	return output
}

func socket(t *testing.T) string {
	folder, err := os.MkdirTemp(os.Getenv(folderVariable), "")
	require.NoError(t, err)
	return "SPINDLE_JOB_ROOT=unix:" + filepath.Join(folder, "root")
}

func TestTheManifestsVariablesStartAJob(t *testing.T) {
	needOwnNetwork(t)
	page, err := os.ReadFile("../../docs/jobs.md")
	require.NoError(t, err)
	find := func(pattern string) string {
		match := regexp.MustCompile(pattern).FindSubmatch(page)
		require.NotNil(t, match, pattern)
		return string(match[1])
	}
	size := find(`name: SPINDLE_JOB_SIZE\s+value: "(\d+)"`)
	require.Equal(t, size, find(`completions: (\d+)`))
	require.Equal(t, size, find(`parallelism: (\d+)`))
	service, name := find(`subdomain: (\S+)`), find(`kind: Job\s+metadata:\s+name: (\S+)`)
	require.Equal(t, service, find(`kind: Service\s+metadata:\s+name: (\S+)`))
	port := find(`name: SPINDLE_JOB_ROOT\s+value: ` + name + `-0\.` + service + `:(\d+)`)
	find(`name: (SPINDLE_KEY)\s+valueFrom`)

	ranks, err := strconv.Atoi(size)
	require.NoError(t, err)
	got := byHand(t, ranks, "heat", "JOB_COMPLETION_INDEX", key, "SPINDLE_JOB_SIZE="+size, "SPINDLE_JOB_ROOT=localhost:"+port)
	assert.Equal(t, heatAlone(t), got)
}

func TestPlainVariablesStartAJob(t *testing.T) {
	output := byHand(t, 2, "rank inspect", "SPINDLE_JOB_RANK", key, socket(t), "SPINDLE_JOB_SIZE=2", "SPINDLE_JOB_ID=[7,1]")
	checkInspection(t, output, `^unix:/.*/root(\.1)?$`)
	assert.Contains(t, output, "name [[7,1],1]")
}

func TestTheVariablesOfSrunStartAJob(t *testing.T) {
	output := byHand(t, 2, "rank inspect", "SLURM_PROCID", key, socket(t), "SLURM_JOB_ID=5", "SLURM_STEP_ID=0", "SLURM_STEP_NUM_TASKS=2")
	checkInspection(t, output, "^unix:")
}

func TestPlainVariablesNameWhatIsMissing(t *testing.T) {
	for rank, want := range []string{"rank 1 never arrived", "rank 0 never arrived"} {
		env := []string{socket(t), "SPINDLE_JOB_SIZE=2", fmt.Sprint("SPINDLE_JOB_RANK=", rank), "SPINDLE_JOB_TIMEOUT=300ms"}
		assert.Contains(t, launch(t, "rank leave", env...).fails(), "the same SPINDLE_KEY")
		assert.Contains(t, launch(t, "rank leave", append(env, key)...).fails(), want)
	}
}
