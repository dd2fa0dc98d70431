package observe_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle/observe"
	"github.com/spindle-go/spindle/snapshot"
)

// patience bounds what should happen by itself. It is no promise of speed.
const patience = time.Minute

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		play(role)
	}
	dir := must(os.MkdirTemp("", "look"))
	if err := os.Setenv("SPINDLE_JOB_DIR", dir); err != nil { // hides all other nodes
		panic(err)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		_ = os.RemoveAll(dir)
		os.Exit(code)
	}))
}

// scene is a job that plain variables have started.
type scene struct {
	t      *testing.T
	ranks  []*exec.Cmd
	stdout *bufio.Scanner // of rank 0
	query  observe.Query
}

// start gives each rank the variable that is listed for it.
func start(t *testing.T, role string, size int, variables ...string) *scene {
	t.Parallel()
	s := &scene{t: t}
	dir := must(os.MkdirTemp(os.Getenv("SPINDLE_JOB_DIR"), ""))
	for rank := range size {
		cmd := exec.CommandContext(t.Context(), must(os.Executable()))
		cmd.Env = append(os.Environ(), roleVariable+"="+role, fmt.Sprint("SPINDLE_JOB_RANK=", rank), fmt.Sprint("SPINDLE_JOB_SIZE=", size),
			"SPINDLE_JOB_ROOT=unix:"+filepath.Join(dir, "root"), "SPINDLE_LOG_LEVEL=error", "SPINDLE_KEY=a key for the tests of Look")
		if rank < len(variables) && variables[rank] != "" {
			cmd.Env = append(cmd.Env, variables[rank])
		}
		if cmd.Stderr = os.Stderr; rank == 0 {
			out := must(cmd.StdoutPipe())
			require.NoError(t, out.(*os.File).SetReadDeadline(time.Now().Add(patience)))
			s.stdout = bufio.NewScanner(out)
		}
		require.NoError(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
		s.ranks = append(s.ranks, cmd)
	}
	s.query = observe.Query{Job: strconv.Itoa(s.ranks[0].Process.Pid), Patience: patience}
	return s
}

func text(j observe.Job) string {
	var b strings.Builder
	_ = observe.Picture{Jobs: []observe.Job{j}}.WriteText(&b)
	return b.String()
}

// until looks until the job's text has all of wanted: the ranks cannot say that they are blocked.
func (s *scene) until(wanted ...string) (j observe.Job) {
	s.t.Helper()
	for end := time.Now().Add(patience); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		picture, err := observe.Look(s.t.Context(), s.query)
		if err != nil {
			require.ErrorIs(s.t, err, observe.ErrNoJob)
			continue
		}
		j = picture.Jobs[0]
		if !slices.ContainsFunc(wanted, func(want string) bool { return !strings.Contains(text(j), want) }) {
			return j
		}
	}
	require.FailNow(s.t, "not seen", "%q in:\n%s", wanted, text(j))
	return j
}

func sourceOf(mark string) string {
	source := string(must(os.ReadFile("look_roles_test.go")))
	before, _, _ := strings.Cut(source, "// line: "+mark)
	return fmt.Sprint("look_roles_test.go:", strings.Count(before, "\n")+1)
}

const ringOfThree = "DEADLOCK: rank 0 waits for rank 1, which waits for rank 2, which waits for rank 0\n"

func TestACycleIsNamedWithItsCallsAndSourceLines(t *testing.T) {
	trace := t.TempDir()
	s := start(t, "ring", 3, "SPINDLE_TRACE="+trace)
	j := s.until(ringOfThree)
	assert.False(t, j.Launched)
	assert.Equal(t, []observe.Edge{{From: 0, To: 1}, {From: 1, To: 2}, {From: 2, To: 0}}, j.Edges)
	assert.Equal(t, []int{0, 1, 2}, j.Deadlocks[0].Processes)
	assert.Equal(t, trace, j.Processes[0].Trace)
	for rank, p := range j.Processes {
		assert.Equal(t, s.ranks[rank].Process.Pid, p.PID)
		assert.Equal(t, snapshot.Blocked, p.State)
		assert.Zero(t, p.Free)
		require.Len(t, p.Calls, 1)
		assert.Equal(t, "group.Group.Recv", p.Calls[0].Function)
		assert.Equal(t, sourceOf("ring"), filepath.Base(p.Calls[0].Source))
		assert.GreaterOrEqual(t, p.Calls[0].Blocked, 250*time.Millisecond)
	}
	assert.Contains(t, text(j), `recv from rank 1 in group "world", tag 1, 16 B`)
	s.query.Job = j.ID
	assert.Equal(t, j.ID, s.until(ringOfThree).ID)
}

func TestAMessageWithAnotherTagIsAHintAndItsPayloadIsNeverShown(t *testing.T) {
	j := start(t, "wrong tag", 2).until("DEADLOCK", "hint: rank 0 wants tag 1, but the message that it has from rank 1 has tag 2")
	assert.Contains(t, text(j), `unreceived: 1 from rank 1 in group "world", tag 2, 16 B, uint8`)
	assert.NotContains(t, string(must(json.Marshal(j))), secret)
}

func TestThoseWhoWaitForASlowRankAreNoDeadlock(t *testing.T) {
	s := start(t, "rank 0 sleeps", 3)
	for j := s.until("rank 0  running", "rank 1  blocked", "rank 2  blocked", "from any source"); ; j = s.until() {
		require.Empty(t, j.Deadlocks)
		if len(j.Edges) == 2 {
			assert.Equal(t, []observe.Edge{{From: 1, To: observe.Any}, {From: 2, To: observe.Any}}, j.Edges)
			return
		}
	}
}

func TestAllGoroutinesBlockedIsCertainAlsoWithAnySource(t *testing.T) {
	start(t, "any source", 3).until("DEADLOCK: rank 0, rank 1 and rank 2 wait for each other", "probe from any source")
}

func TestASleepingGoroutineMakesACycleOnlyPossible(t *testing.T) {
	j := start(t, "sleeping goroutine", 2).until("deadlock: rank 0 waits", "rank 1 has 1 other goroutine that could still act")
	assert.False(t, j.Deadlocks[0].Certain)
}

func TestSendsWithoutBudgetAreADeadlock(t *testing.T) {
	start(t, "no budget", 2).until("DEADLOCK: rank 0 waits for rank 1", `send to rank 1 in group "world", tag 3, 1 MiB`)
}

func TestACollectiveShowsItsRootAndPeerInBothGroups(t *testing.T) {
	start(t, "collective", 2).until("DEADLOCK", `Bcast, collective 1 in group "backwards", root 0 (world rank 1), 24 B`, "recv from rank 0 (world rank 1)")
}

func TestAWaitForARankThatHasLeftIsADeadlock(t *testing.T) {
	start(t, "rank 0 closes", 2).until("DEADLOCK: rank 1 waits for rank 0, which has closed the group")
}

func TestPlainNodesOfOneProcessDeadlockAndTheirNamesStayText(t *testing.T) {
	s := start(t, "plain", 1)
	require.True(t, s.stdout.Scan())
	j := s.until(`DEADLOCK: "a" waits for "b", which waits for "a"`, `(odd\x1b[2J\n, pid`, "spindle.Conn.SendSync at ", `"a" wants tag 2`)
	assert.NotContains(t, text(j), "\x1b")
}

func TestAStoppedRankIsMissingAndAKilledOneLeavesNothing(t *testing.T) {
	s := start(t, "ring", 3)
	s.until(ringOfThree)
	require.NoError(t, s.ranks[1].Process.Signal(syscall.SIGSTOP))
	s.query.Patience = time.Second
	j := s.until("rank 0  blocked", "rank 1  missing", "rank 2  blocked", "held up: rank 0 and rank 2 wait, directly or not, for rank 1, which ")
	assert.Empty(t, j.Deadlocks)
	assert.Equal(t, s.ranks[1].Process.Pid, j.Processes[1].PID)
	assert.False(t, j.Processes[1].Gone)

	require.NoError(t, s.ranks[1].Process.Kill())
	j = s.until("rank 1  missing: it has died or left")
	assert.True(t, j.Processes[1].Gone)
	_, err := observe.Look(t.Context(), observe.Query{Job: strconv.Itoa(s.ranks[1].Process.Pid)})
	assert.ErrorIs(t, err, observe.ErrNoJob)
}

// elsewhere hides a rank's socket, as another host would.
const elsewhere = "SPINDLE_JOB_DIR=/elsewhere"

func TestOneRankGathersThoseOfOtherHosts(t *testing.T) {
	s := start(t, "ring", 5, "", elsewhere, elsewhere, elsewhere, elsewhere)
	j := s.until("DEADLOCK: rank 0 waits for rank 1, which waits for rank 2, which waits for rank 3")
	assert.Equal(t, sourceOf("ring"), filepath.Base(j.Processes[3].Calls[0].Source))

	require.NoError(t, s.ranks[2].Process.Signal(syscall.SIGSTOP))
	s.query.Patience = time.Second
	assert.Empty(t, s.until("rank 2  missing: it does not answer", "rank 3  blocked", "for rank 2, which does not answer").Deadlocks)
	require.NoError(t, s.ranks[2].Process.Signal(syscall.SIGCONT))
	s.until("DEADLOCK")
}

func TestARankIsGatheredThoughItsBudgetIsUsedUp(t *testing.T) {
	s := start(t, "flood", 2, "", elsewhere)
	s.until("DEADLOCK: rank 0 waits for rank 1")
}

func TestARankWithInspectOffAnswersNobody(t *testing.T) {
	s := start(t, "ring", 2, "", "SPINDLE_INSPECT=off")
	assert.Empty(t, s.until("rank 0  blocked", "rank 1  missing: its Inspect setting is off").Deadlocks)
}

func TestASignalDumpsTheWholeJobAndTheProgramGoesOn(t *testing.T) {
	s := start(t, "signal", 3)
	s.until(ringOfThree)
	for range 2 {
		require.NoError(t, s.ranks[0].Process.Signal(syscall.SIGUSR1))
		for s.stdout.Scan() && !strings.Contains(strings.ToLower(s.stdout.Text()), "deadlock") {
			continue
		}
		require.Equal(t, ringOfThree, s.stdout.Text()+"\n")
	}
}

func TestABadQueryOrAnEndedContextIsAnError(t *testing.T) {
	_, err := observe.Look(t.Context(), observe.Query{Patience: -1})
	assert.ErrorContains(t, err, "negative")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = observe.Look(ended, observe.Query{})
	assert.ErrorIs(t, err, context.Canceled)
}
