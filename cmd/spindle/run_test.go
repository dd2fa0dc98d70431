package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/jobwire"
)

// host keeps a test's launches apart from all others.
type host struct {
	t   *testing.T
	dir string
}

func newHost(t *testing.T) host {
	t.Parallel()
	dir, err := os.MkdirTemp("", "run") // short enough for a socket
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.Remove(dir), "a socket is left") })
	return host{t, dir}
}

// command puts the test binary for RANK, and adds words that have spaces.
func (h host) command(line string, words ...string) *process {
	p := command(h.t, line)
	p.Env = append(p.Env, jobwire.EnvDir+"="+h.dir, "GORACE=atexit_sleep_ms=0")
	args := slices.Concat(p.Args, words)
	p.Args = nil
	for _, arg := range args {
		if arg == "RANK" {
			p.Args = append(p.Args, got(os.Executable()), rankArgument)
		} else {
			p.Args = append(p.Args, arg)
		}
	}
	return p
}

func (h host) run(status int, line string, words ...string) (stdout, stderr string) {
	h.t.Helper()
	p := h.command(line, words...).start()
	stderr = p.exits(status)
	return p.stdout.String(), stderr
}

func sorted(text string) []string {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	slices.Sort(lines)
	return lines
}

// pids reads lines "pid N" from stderr.
func (p *process) pids(count int) (pids []int) {
	p.t.Helper()
	for range count {
		pids = append(pids, got(strconv.Atoi(p.await("pid "))))
	}
	return pids
}

func TestAnyProgramLearnsItsRankVariablesAndFolder(t *testing.T) {
	const script = `echo $SPINDLE_JOB_RANK/$SPINDLE_JOB_SIZE "$A" $(pwd) "$@"`
	stdout, stderr := newHost(t).run(0, "A=outer run -n 2 --dir / sh -c", script, "sh", "--tag", `\:`,
		":", "-e", "A=in, ner", "--dir", "/dev", "sh", "-c", script, "sh", "-n", "caf\xe9")
	assert.Equal(t, []string{"0/3 outer / --tag :", "1/3 outer / --tag :", "2/3 in, ner /dev -n caf\xe9"}, sorted(stdout))
	assert.Empty(t, stderr)
}

func TestASchemaFileStartsItsProgramsOrNamesItsLine(t *testing.T) {
	h, file := newHost(t), filepath.Join(t.TempDir(), "job.schema")
	require.NoError(t, os.WriteFile(file, []byte("\ufeff# two\r\necho a\r\n\r\n-n\t2 echo 'b  c'"), 0o600))
	stdout, _ := h.run(0, "run --tag -f", file)
	assert.Equal(t, []string{"[0] a", "[1] b  c", "[2] b  c"}, sorted(stdout))

	require.NoError(t, os.WriteFile(file, []byte("echo a\n\n./absent\n"), 0o600))
	stdout, stderr := h.run(exitFailure, "run -f", file)
	assert.Empty(t, stdout)
	assert.Contains(t, stderr, file+`:3: program "./absent": no such file`)
}

func TestRunAndKillSayWhatIsWrong(t *testing.T) {
	h := newHost(t)
	for line, want := range map[string]string{
		"run":                     "no program",
		"run -n 0 true":           "want 1 to 4096",
		"run -np 2 true":          "write -n for -np",
		"run true :":              "after colon 1: no program",
		"run true : --tag true":   "takes -n, --env and --dir",
		"run -n 4096 true : true": "4097 ranks",
		"run -e A true":           "NAME=VALUE",
		"run --restart -1 true":   "want 0 to",
		"run -n 2 --schema a":     "belong in the file",
		"kill":                    "--list",
		"kill 12.x":               `"12.x"`,
		"kill *":                  "not one job",
	} {
		_, stderr := h.run(exitUsage, line)
		assert.Contains(t, stderr, want, line)
	}
	for line, want := range map[string]string{
		"run no-such-program":                "not in PATH",
		"run --dir /dev/null true":           "not a directory",
		"run --id-file /dev/null/x sleep 99": "/dev/null/x",
		"kill [7,1]":                         "no job [7,1] of yours is running",
	} {
		_, stderr := h.run(exitFailure, line)
		assert.Contains(t, stderr, want, line)
	}
}

func TestLinesStayWhole(t *testing.T) {
	stdout, _ := newHost(t).run(0, "run -n 4 sh -c",
		`r=$SPINDLE_JOB_RANK; for i in $(seq 100); do printf a$r; printf b$r; echo c$r; done; head -c 200000 /dev/zero | tr '\0' $r`)
	var want []string
	for r := range 4 {
		want = append(want, slices.Repeat([]string{fmt.Sprintf("a%db%dc%d", r, r, r)}, 100)...)
		want = append(want, strings.Repeat(strconv.Itoa(r), 200000))
	}
	slices.Sort(want)
	assert.True(t, slices.Equal(want, sorted(stdout)))
}

func TestOnlyRank0ReadsStdinAndItsOutputPassesUnchanged(t *testing.T) {
	p := newHost(t).command("run -n 3 sh -c", `if [ $SPINDLE_JOB_RANK = 0 ]; then cat; else cat >&2; fi`)
	input := "a\r\n" + strings.Repeat("\x00\xff", 2<<20)
	p.Stdin = strings.NewReader(input)
	assert.Empty(t, p.start().exits(0))
	assert.True(t, input == p.stdout.String())
}

func TestAClosedStdoutEndsTheRanksAsInAPipeline(t *testing.T) {
	p := newHost(t).command("run -n 2 yes")
	r, w := osPipe(t)
	p.Stdout = w
	p.start()
	assert.Equal(t, "y\n", got(bufio.NewReader(r).ReadString('\n')))
	r.Close()
	assert.Contains(t, p.exits(128+int(syscall.SIGPIPE)), "SIGPIPE")
}

func TestAStdoutThatNobodyReadsDoesNotHoldUpASignal(t *testing.T) {
	p := newHost(t).command("run sh -c", "head -c 70000 /dev/zero; echo; echo ready >&2; exec yes")
	_, p.Stdout = osPipe(t)
	p.start().await("ready")
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	assert.Contains(t, p.exits(143), "ended by SIGTERM")
}

func TestOutputWaitsForAReaderThatComesAfterTheJobHasEnded(t *testing.T) {
	h := newHost(t)
	p := h.command("run -n 3 sh -c", "yes | head -c 8000; echo done >&2")
	r, w := osPipe(t)
	require.NoError(t, w.SetWriteDeadline(time.Now().Add(10*time.Millisecond)))
	filled, _ := w.Write(make([]byte, 1<<20)) // until it is full
	p.Stdout = w
	p.start().await("done")
	w.Close()
	require.Eventually(t, func() bool { return len(got(os.ReadDir(h.dir))) == 0 }, patience, time.Millisecond)
	assert.Equal(t, filled+3*8000, len(got(io.ReadAll(r))))
	p.exits(0)
}

func TestSignalsReachEveryRank(t *testing.T) {
	p := newHost(t).command("run -n 2 --grace 1m sh -c",
		`trap 'echo usr1 >&2' USR1; trap 'echo bye; exit 0' INT; echo ready >&2; while :; do sleep 0.05; done`).start()
	p.await("ready")
	p.await("ready")
	require.NoError(t, p.Process.Signal(syscall.SIGUSR1))
	p.await("usr1")
	p.await("usr1")
	require.NoError(t, p.Process.Signal(syscall.SIGINT))
	p.exits(0)
	assert.Equal(t, "bye\nbye\n", p.stdout.String())
}

func TestARankThatIgnoresASignalIsKilledAfterTheGraceOrAtTheSecond(t *testing.T) {
	h := newHost(t)
	for grace, signals := range map[string]int{"50ms": 1, "1h": 2} {
		p := h.command("run --grace "+grace+" sh -c", `trap 'echo no >&2' TERM; echo ready >&2; while :; do sleep 0.05; done`).start()
		p.await("ready")
		require.NoError(t, p.Process.Signal(syscall.SIGTERM))
		if signals == 2 {
			p.await("no")
			require.NoError(t, p.Process.Signal(syscall.SIGTERM))
		}
		assert.Contains(t, p.exits(143), "ended by SIGTERM")
	}
}

func TestTheFirstFailureEndsTheJobWithItsStatusAndOneLine(t *testing.T) {
	_, stderr := newHost(t).run(7, "run -n 2 sleep 1000 : sh -c", "exit 7")
	assert.Regexp(t, `^spindle run: rank 2 \(\[\[\d+,1\],2\], "sh", pid \d+\) exited with status 7\n$`, stderr)
}

func TestTheRankThatFailedFirstIsBlamedAndNotThoseThatSawIt(t *testing.T) {
	h := newHost(t)
	for scene, status := range map[string]int{"exit": 3, "die": 137, "die-upwards": 3, "close-and-dawdle": 3} {
		_, stderr := h.run(status, "run --grace 1m -n 4 RANK "+scene)
		assert.Contains(t, stderr, "spindle run: rank 2 (", scene)
	}
	_, stderr := h.run(3, "run --grace 1m -n 4 sh -c", `"$@"; s=$?; [ $s = 3 ] && sleep 0.2; exit $s`, "sh", "RANK", "exit")
	assert.Contains(t, stderr, "spindle run: rank 2 (")
}

func TestRanksOfSeveralProgramsJoinOneJob(t *testing.T) {
	stdout, stderr := newHost(t).run(0, "run RANK sum : -n 2 RANK sum")
	assert.Equal(t, []string{"0 0 1 3 true", "1 0 1 3 true", "2 0 1 3 true"}, sorted(stdout))
	assert.Empty(t, stderr)
}

func TestARankThatDoesNotJoinIsNamed(t *testing.T) {
	h := newHost(t)
	_, stderr := h.run(1, "run -n 2 RANK sum : true")
	assert.Regexp(t, `(?m)^job: .*rank 2 exited with status 0 without joining`, stderr)
	_, stderr = h.run(1, "SPINDLE_JOB_TIMEOUT=1s run RANK sum : sleep 1000")
	assert.Regexp(t, `(?m)^job: .*rank 1 never arrived`, stderr)
}

func TestWhenOneRanksTimeRunsOutAllThatHaveComeLearnWhoIsAbsent(t *testing.T) {
	// Rank 1 starts once rank 0 has given up, so only the launcher can tell it.
	p := newHost(t).command("run --keep-going -e SPINDLE_JOB_TIMEOUT=1s RANK sum : sh -c",
		`trap 'exec "$@"' USR1; echo ready >&2; while :; do sleep 0.05; done`, "sh", "RANK", "sum",
		":", "sh", "-c", `trap '' USR1; echo ready >&2; exec sleep 1000`).start()
	for seen := 0; seen < 3; {
		if line := p.await(""); line == "ready" || strings.HasSuffix(line, "the job goes on") {
			seen++
		}
	}
	require.NoError(t, p.Process.Signal(syscall.SIGUSR1))
	p.await("spindle run: rank 1 ")
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	p.exits(1)
	assert.Equal(t, "absent [1 2] true\nabsent [1 2] true\n", p.stdout.String())
}

func TestJoinSaysSoIfTheLauncherHasTooFewDescriptors(t *testing.T) {
	p := newHost(t).command("run -n 16 RANK sum")
	p.Path, p.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -n 64 && exec "$@"`, "sh", p.Path}, p.Args[1:]...)
	assert.Contains(t, p.start().exits(1), "raise ulimit -Hn")
}

func TestSurvivorsShrinkWhenTheJobKeepsGoing(t *testing.T) {
	stdout, stderr := newHost(t).run(4, "run --keep-going -n 4 RANK shrink")
	assert.Regexp(t, `^(3 job: rejoin: rank 1 .*will not be restarted\n){3}$`, stdout)
	assert.Contains(t, stderr, "the job goes on")
}

func TestARestartedRankGetsNothingThatWasSentToItsEarlierEpoch(t *testing.T) {
	stdout, stderr := newHost(t).run(0, "run --restart 1 -n 3 RANK restart")
	assert.Equal(t, []string{"epoch 1 heard fresh fresh", "sums 3 3", "sums 3 3", "sums 3 3"}, sorted(stdout))
	assert.Contains(t, stderr, "exited with status 5; restart 1 of 1")
}

func TestCollectivesGoOnThroughSeveralRestarts(t *testing.T) {
	stdout, _ := newHost(t).run(0, "run --restart 1 -n 5 RANK recover")
	assert.Equal(t, []string{"0 0", "1 1", "2 1", "3 1", "4 0"}, sorted(stdout))
}

func TestARankMayBeRestartedBeforeItJoinsAndUpToTheLimit(t *testing.T) {
	h := newHost(t)
	const twice = `[ $SPINDLE_JOB_EPOCH = 2 ] || exit 6; exec "$@"`
	stdout, _ := h.run(0, "run --restart 2 RANK sum : sh -c", twice, "sh", "RANK", "sum")
	assert.Equal(t, []string{"0 0 1 1 true", "1 2 1 1 true"}, sorted(stdout))
	h.run(0, "run --restart 2 true : sh -c", "sleep 0.05; "+twice, "sh", "true")
	_, stderr := h.run(6, "run --restart 1 sh -c", twice)
	assert.Len(t, sorted(stderr), 2)
}

func TestParentsAndChildrenTalk(t *testing.T) {
	stdout, stderr := newHost(t).run(0, "run -n 2 RANK parent")
	assert.Equal(t, []string{"parent 2 true 3 echo-from0 <nil>", "parent 2 true 3 echo-from1 <nil>"}, sorted(stdout))
	assert.Empty(t, stderr)
}

func TestASpawnedJobsMishapsAreItsParentsToHandle(t *testing.T) {
	h := newHost(t)
	stdout, _ := h.run(0, "run RANK mishaps")
	assert.Regexp(t, `^.*not in PATH\n.*without joining\n.*count of -1.*\n.*was not spawned by.*\n`+
		`.*deadline exceeded\nfailed with 3\n.*was ended on request\n$`, stdout)
	_, stderr := h.run(3, "run RANK careless")
	assert.Regexp(t, `rank 2 \(\[\[\d+,2\],2\]`, stderr)
}

func TestAJobWhoseSpawnGaveUpAtTheLastMomentIsEnded(t *testing.T) {
	stdout, _ := newHost(t).run(0, "run RANK fickle")
	assert.Contains(t, stdout, "was given up by the rank that spawned it")
}

func TestSpawnAndRejoinNeedTheLauncher(t *testing.T) {
	p := newHost(t).command("", "RANK", "alone")
	p.Path, p.Args = p.Args[1], p.Args[1:]
	p.start().exits(0)
	assert.Regexp(t, "^true true .*only spindle run", p.stdout.String())
}

func TestAScriptLearnsAJobsIDAndKillsIt(t *testing.T) {
	h, file := newHost(t), filepath.Join(t.TempDir(), "id")
	p := h.command("run -n 2 --id-file " + file + " sleep 1000").start()
	var id []byte
	require.Eventually(t, func() bool {
		id, _ = os.ReadFile(file)
		return len(id) > 0
	}, patience, time.Millisecond)
	stdout, _ := h.run(0, "kill --list")
	assert.Regexp(t, strings.TrimSpace(string(id))+` +\[\d+,1\] +- +2/2 +"sleep"\n$`, stdout)
	h.run(0, "kill "+string(id))
	assert.Contains(t, p.exits(143), "was ended on request")
	h.run(exitFailure, "kill "+string(id))
	_, stderr := h.run(0, "kill --list")
	assert.Contains(t, stderr, "no job")
}
