package jobs

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/testkit"
	"github.com/spindle-go/spindle/job"
)

const (
	spindleRun = "spindle run"
	hydra      = "mpiexec.hydra -hosts 127.0.0.1 -iface lo"
	hydraPort  = hydra + " -pmi-port"
	mpirun     = "mpirun.openmpi --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo --mca odls_base_sigkill_timeout 0"
)

var launchers = map[string]string{"run": spindleRun, "hydra": hydra, "mpirun": mpirun}

// launch starts a command line whose words have no spaces.
func launch(t *testing.T, line string, env ...string) *process {
	t.Helper()
	args := strings.Fields(line)
	if strings.HasPrefix(line, "mpi") {
		needOwnNetwork(t)
		if _, err := exec.LookPath(args[0]); err != nil {
			lack(t, args[0], err)
		}
	}
	return command(t, env, args...).start()
}

func underEach(t *testing.T, test func(t *testing.T, launcher string)) {
	for name, launcher := range launchers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, launcher)
		})
	}
}

func heatAlone(t *testing.T) string {
	want := launch(t, "heat").succeeds()
	require.NotEmpty(t, want)
	return want
}

func TestHeatIsTheSameUnderEveryLauncherAndForEverySize(t *testing.T) {
	want := heatAlone(t)
	underEach(t, func(t *testing.T, launcher string) {
		for _, n := range []int{1, 4, 2, 3, 7}[:testkit.Rounds(5, 2)] {
			p := launch(t, fmt.Sprint(launcher, " -n ", n, " heat"))
			assert.Equal(t, want, p.succeeds(), "%d ranks", n)
			assert.NotContains(t, p.stderr.String(), "unknown variable", "%d ranks", n)
		}
	})
}

func TestHeatRunsWithPMIOverAPort(t *testing.T) {
	assert.Equal(t, heatAlone(t), launch(t, hydraPort+" -n 3 heat").succeeds())
}

// said returns the rest of each line that begins with the word, in order.
func said(output, word string) (values []string) {
	for _, match := range regexp.MustCompile(`(?m)^`+word+` (.*)$`).FindAllStringSubmatch(output, -1) {
		values = append(values, match[1])
	}
	slices.Sort(values)
	return values
}

// checkInspection judges what two ranks of "rank inspect" have printed.
func checkInspection(t *testing.T, output, addr string) {
	t.Helper()
	names := said(output, "name")
	require.Len(t, names, 2, output)
	first, err := job.ParseName(names[0])
	require.NoError(t, err)
	assert.False(t, first.IsDaemon())
	assert.Equal(t, []string{job.Name{Job: first.Job}.String(), job.Name{Job: first.Job, Rank: 1}.String()}, names)
	assert.Equal(t, []string{"size 1", "size 1"}, said(output, "child"))
	assert.Equal(t, []string{"true", "true"}, said(output, "keyed"))
	for rank := range 2 {
		assert.Contains(t, said(output, "again")[rank], "has called Join before")
		assert.Regexp(t, addr, said(output, "addr")[rank])
	}
}

func TestAJobOnOneHostIsKeyedOffTheNetworkAndNotItsChildrens(t *testing.T) {
	underEach(t, func(t *testing.T, launcher string) {
		checkInspection(t, launch(t, launcher+" -n 2 rank inspect").succeeds(), "^unix:")
	})
}

func TestAJobOnTwoHostsOfHydraListensOnTheNetwork(t *testing.T) {
	output := launch(t, "mpiexec.hydra -launcher fork -hosts one,two -localhost 127.0.0.1 -n 2 rank inspect", "SPINDLE_ADVERTISE=localhost").succeeds()
	checkInspection(t, output, "^localhost:")
}

func TestARankThatNeverArrivesIsNamed(t *testing.T) {
	underEach(t, func(t *testing.T, launcher string) {
		// Only one rank can time out, so a slow start cannot add another to the missing.
		stderr := launch(t, launcher+" -n 1 rank leave : -n 2 sleep 1000", "SPINDLE_JOB_TIMEOUT=1500ms").fails()
		assert.Contains(t, stderr, "ranks 1, 2 never arrived")
		assert.Contains(t, stderr, "context deadline exceeded")
	})
}

func TestRanksThatLeaveAtOnceLoseNothing(t *testing.T) {
	underEach(t, func(t *testing.T, launcher string) {
		idle, parting := launch(t, launcher+" -n 5 rank leave"), launch(t, launcher+" -n 5 rank parting")
		idle.succeeds()
		assert.Equal(t, "received 4000\n", parting.succeeds())
	})
}

func TestManyRanksStartPassABarrierAndStop(t *testing.T) {
	ranks := testkit.Rounds(128, 24)
	p := launch(t, spindleRun+" -n "+strconv.Itoa(ranks)+" rank barrier")
	assert.Len(t, slices.Compact(said(p.succeeds(), "passed")), ranks)
	assert.Empty(t, p.stderr.String())
}
