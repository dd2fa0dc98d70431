package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/test/peers/internal/host"
	"github.com/spindle-go/spindle/test/peers/internal/report"
	"github.com/spindle-go/spindle/test/peers/internal/suite"
	"github.com/spindle-go/spindle/test/peers/internal/systems"
)

// asProgram makes the test binary, and so its children, act as the real program.
const asProgram = "PEERS_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	goleak.VerifyTestMain(m)
}

// program returns the command for one round of short runs, all of them near.
func program(t *testing.T, args ...string) *exec.Cmd {
	if cpus, err := host.CPUs(); err != nil || len(cpus) < 2 {
		t.Skip("the benchmark needs two CPUs")
	}
	self, err := os.Executable()
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	short := strings.Fields("-rounds 1 -duration 4ms -boundary 1h -timeout 1m")
	cmd := exec.CommandContext(ctx, self, slices.Concat(short, args)...)
	cmd.Env = append(os.Environ(), asProgram+"=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

// measured runs the program, and checks that every figure is one that could be true.
func measured(t *testing.T, args ...string) *report.Report {
	path := filepath.Join(t.TempDir(), "report.json")
	output, err := program(t, append(args, "-json", path)...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	r := new(report.Report)
	require.NoError(t, json.Unmarshal(text, r))

	for _, row := range r.Rows {
		assert.Contains(t, string(output), row.Title)
		assert.Len(t, row.Results, len(row.Entrants)*len(row.Metrics))
		for _, result := range row.Results {
			if result.Metric == "background_loss" {
				assert.Less(t, result.Median, 1.1, "%+v", result)
			} else {
				assert.Positive(t, result.Median, "%+v", result)
			}
		}
	}
	return r
}

func TestEveryCaseRunsOnTheSystemsWrittenInGo(t *testing.T) {
	allInGo := regexp.MustCompile(`^(idle$|loan$|(service|rpc|remote|pubsub|stream)/)`)
	for _, c := range suite.Cases {
		t.Run(c.Name, func(t *testing.T) {
			args := []string{"-case", "^" + c.Name + "$", "-peers", "spindle,go-unix,go-tcp,grpc-unix,grpc-tcp,nats,protoactor,cache-line,copy,spinning-tcp"}
			if c.Name == "shm/sweep" {
				args = append(args, "-sizes", "1,13,4M")
			}
			if strings.HasPrefix(c.Name, "group/") && strings.HasSuffix(c.Name, "/8") {
				args = append(args, "-sizes", "13")
			}
			r := measured(t, args...)
			require.NotEmpty(t, r.Rows)
			for _, row := range r.Rows {
				assert.Equal(t, report.Subject, row.Entrants[0].Role)
				if allInGo.MatchString(c.Name) {
					for _, family := range c.Families() {
						ran := func(e *report.Entrant) bool { return e.System == string(family) && len(e.Samples) > 0 }
						assert.True(t, slices.ContainsFunc(row.Entrants, ran), family)
					}
					require.Len(t, row.Verdicts, len(c.Goals))
					assert.NotEqual(t, report.Unjudged, row.Verdicts[0].Outcome)
				}
			}
		})
	}
}

func TestEachOutsidePeerIsMeasuredOrNamedAsMissing(t *testing.T) {
	for _, family := range []systems.Family{systems.UCX, systems.OpenMPI, systems.MPICH, systems.ZeroMQ} {
		t.Run(string(family), func(t *testing.T) {
			t.Setenv("XDG_CACHE_HOME", t.TempDir())
			r := measured(t, "-peers", string(family), "-case", "^(shm/(rate|echo)|tcp/latency|match|fanout)", "-sizes", "13")
			missing := slices.ContainsFunc(r.Missing, func(line string) bool { return strings.HasPrefix(line, string(family)+":") })
			assert.True(t, len(r.Rows) > 0 || missing)
			// A header that is not installed is a "fatal error", which this lets pass.
			assert.NotRegexp(t, `\d: error:`, fmt.Sprint(r.Missing), "a C program does not compile")
		})
	}
}

func TestWindowsAndLoansPassTheirChecksAtAwkwardSizes(t *testing.T) {
	r := measured(t, "-peers", "spindle", "-case", "^onesided/(put|put-bandwidth|get-bandwidth)$|^loan$", "-sizes", "1,13,4099")
	assert.Len(t, r.Rows, 12)
}

func TestEachOneSidedCaseIsJudgedAgainstUCXIfThatIsHere(t *testing.T) {
	r := measured(t, "-peers", "spindle,ucx", "-case", "^onesided/")
	missing := slices.ContainsFunc(r.Missing, func(line string) bool { return strings.HasPrefix(line, "ucx:") })
	require.Len(t, r.Rows, 5)
	for _, row := range r.Rows {
		judged := len(row.Verdicts) == 1 && strings.HasPrefix(row.Verdicts[0].Rival, "ucx-")
		assert.True(t, judged || missing, row.Case)
	}
}

func TestCollectivesAreJudgedAgainstEachMPIThatIsHere(t *testing.T) {
	for family, cases := range map[string]string{"openmpi": "^group/(barrier/2|bcast/8)$", "mpich": "^group/allreduce/2$"} {
		r := measured(t, "-peers", "spindle,"+family, "-case", cases, "-sizes", "8")
		require.NotEmpty(t, r.Rows)
		for _, row := range r.Rows {
			judged := len(row.Verdicts) == 1 && strings.HasPrefix(row.Verdicts[0].Rival, family)
			assert.True(t, judged || len(r.Missing) > 0, row.Case)
		}
	}
}

func TestEachSpindleWorkerWritesAProfile(t *testing.T) {
	dir := t.TempDir()
	measured(t, "-case", "^shm/latency", "-sizes", "8", "-peers", "spindle,go-unix", "-cpuprofile", dir)
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, files, 2)
	for rank, file := range files {
		assert.Equal(t, fmt.Sprintf("shm-latency-8B-run1-rank%d.prof", rank), file.Name())
		info, err := file.Info()
		require.NoError(t, err)
		assert.Positive(t, info.Size())
	}
}

func TestWorkersArePinnedAndDieWithTheRun(t *testing.T) {
	cmd := program(t, "-case", "^tcp/latency", "-peers", "spinning-tcp", "-duration", "1m")
	require.NoError(t, cmd.Start())
	var workers []int
	assert.Eventually(t, func() bool {
		workers = workersUnder(cmd.Process.Pid)
		return len(workers) == 2
	}, time.Minute, 10*time.Millisecond)

	var ends []unix.PollFd
	for _, pid := range workers {
		var cpus unix.CPUSet
		assert.NoError(t, unix.SchedGetaffinity(pid, &cpus))
		assert.Equal(t, 1, cpus.Count())
		fd, err := unix.PidfdOpen(pid, 0)
		if assert.NoError(t, err) {
			t.Cleanup(func() { assert.NoError(t, unix.Close(fd)) })
			ends = append(ends, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
		}
	}
	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())
	assert.Eventually(t, func() bool {
		ended, _ := unix.Poll(ends, 0)
		return ended == len(ends)
	}, 30*time.Second, 10*time.Millisecond)
}

// workersUnder lists the workers among the descendants of a process.
func workersUnder(root int) (workers []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	parents := map[int]int{}
	for _, path := range paths {
		stat, _ := os.ReadFile(path)
		_, afterName, _ := strings.Cut(string(stat), ") ")
		if fields := strings.Fields(afterName); len(fields) > 1 {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			parents[pid], _ = strconv.Atoi(fields[1])
		}
	}
	for pid, parent := range parents {
		if parent != root && parents[parent] != root {
			continue
		}
		args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		if strings.Contains(string(args), "\x00"+systems.WorkerArg+"\x00") {
			workers = append(workers, pid)
		}
	}
	return workers
}
