package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// litter leaves three processes: behind a wrapper, after a double fork, and in a
// session of its own where it ignores SIGTERM and has no variables.
const litter = `S='echo pid $$ >&2; exec sleep 1000'
sh -c "$S" & (sh -c "$S" &); (setsid env -i sh -c "trap '' TERM; $S" &)
`

// stat gives a process's state, or X if there is none.
func stat(pid int) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return "X"
	}
	return string(text[strings.LastIndexByte(string(text), ')')+2])
}

func awaitState(t *testing.T, states string, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		require.Eventually(t, func() bool {
			return strings.Contains(states, stat(pid))
		}, patience, time.Millisecond, "pid %d", pid)
	}
}

func assertGone(t *testing.T, pids []int) {
	t.Helper()
	for _, pid := range pids {
		assert.ErrorIs(t, unix.Kill(pid, 0), unix.ESRCH)
	}
}

func TestNoProcessOutlivesANormalEnd(t *testing.T) {
	p := newHost(t).command("run --grace 50ms sh -c", litter+"read line")
	r, w := osPipe(t)
	p.Stdin = r
	pids := p.start().pids(3)
	got(w.WriteString("\n"))
	p.exits(0)
	assertGone(t, pids)
}

func TestNoProcessOutlivesAKilledLauncherOrItsGroup(t *testing.T) {
	h := newHost(t)
	for _, sign := range []int{1, -1} {
		p := h.command("run -n 2 --grace 1h sh -c", litter+"wait")
		p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		pids := p.start().pids(6)
		require.NoError(t, unix.Kill(sign*p.Process.Pid, unix.SIGKILL))
		p.exits(killed)
		assertGone(t, pids)
	}
}

func TestNoProcessOutlivesAKilledKeeper(t *testing.T) {
	t.Parallel()
	p := command(t, "run sh -c")
	p.Args = append(p.Args, "echo pid $PPID >&2\n"+litter+"wait")
	pids := p.start().pids(4)
	require.NoError(t, unix.Kill(pids[0], unix.SIGKILL))
	assert.Contains(t, p.exits(exitFailure), "has died")
	assertGone(t, pids)
}

func TestAJoinedRankEndsItselfWhenLauncherAndKeeperAreKilled(t *testing.T) {
	t.Parallel()
	p := command(t, "run sh -c")
	p.Args = append(p.Args, `echo pid $PPID >&2; "$@"; echo`, "sh", got(os.Executable()), rankArgument, "idle")
	pids := p.start().pids(2)
	require.NoError(t, p.Process.Signal(unix.SIGSTOP))
	awaitState(t, "T", p.Process.Pid)
	require.NoError(t, unix.Kill(pids[0], unix.SIGKILL))
	require.NoError(t, p.Process.Kill())
	p.exits(killed)
	awaitState(t, "XZ", pids[1])
}

func TestARestartEndsWhatTheEarlierEpochLeft(t *testing.T) {
	p := newHost(t).command("run --restart 1 sh -c",
		`if [ $SPINDLE_JOB_EPOCH = 0 ]; then (setsid sh -c 'echo pid $$ >&2; exec sleep 1000' &); fi; read line; exit $line`)
	r, w := osPipe(t)
	p.Stdin = r
	pids := p.start().pids(1)
	got(w.WriteString("1\n"))
	awaitState(t, "X", pids...)
	got(w.WriteString("0\n"))
	p.exits(0)
}

func TestARestartedRankJoinsThoughASurvivorDoesNotAnswer(t *testing.T) {
	p := newHost(t).command("SPINDLE_PEER_TIMEOUT=never run --restart 1 -n 4 RANK frozen")
	r, w := osPipe(t)
	p.Stdin = r
	survivor := p.start().pids(1)[0]
	require.NoError(t, unix.Kill(survivor, unix.SIGSTOP))
	awaitState(t, "T", survivor)
	w.Close()
	assert.Equal(t, "0", p.await("back "))
	require.NoError(t, unix.Kill(survivor, unix.SIGCONT))
	p.exits(0)
}

func TestKillEndsASpawnedJobAloneAndALaunchWithAllItsJobs(t *testing.T) {
	h := newHost(t)
	p := h.command("run RANK nurse").start()
	pids := p.pids(2)
	stdout, _ := h.run(0, "kill --list --json")
	jobs := objects(t, stdout)
	require.Len(t, jobs, 2)
	assert.Equal(t, jobs[0]["job"], jobs[1]["parent"])

	h.run(0, "kill", jobs[1]["job"].(string))
	assertGone(t, pids)
	assert.Contains(t, p.await("waited:"), "was ended on request")
	pids = p.pids(1)
	h.run(exitFailure, "kill", jobs[1]["job"].(string))
	h.run(0, "kill", jobs[0]["job"].(string))
	assertGone(t, pids)
	p.exits(143)
}

func TestStoppingTheLauncherStopsTheRanks(t *testing.T) {
	p := newHost(t).command("run sh -c", "echo pid $$ >&2; exec sleep 1000").start()
	pids := append(p.pids(1), p.Process.Pid)
	require.NoError(t, p.Process.Signal(unix.SIGTSTP))
	awaitState(t, "T", pids...)
	require.NoError(t, p.Process.Signal(unix.SIGCONT))
	awaitState(t, "RS", pids...)
	require.NoError(t, p.Process.Signal(unix.SIGTERM))
	p.exits(143)
}

func TestBoundRanksTakeTheCPUsInTurn(t *testing.T) {
	var ours unix.CPUSet
	require.NoError(t, unix.SchedGetaffinity(0, &ours))
	stdout, _ := newHost(t).run(0, "run --bind -n 4 grep Cpus_allowed_list /proc/self/status")
	distinct := make(map[string]bool)
	for _, line := range sorted(stdout) {
		assert.Regexp(t, `:\s+\d+$`, line)
		distinct[line] = true
	}
	assert.Len(t, distinct, min(4, ours.Count()))
}

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	p := newHost(t).command("run echo lost")
	full := got(os.OpenFile("/dev/full", os.O_WRONLY, 0))
	defer full.Close()
	p.Stdout = full
	assert.Contains(t, p.start().exits(exitFailure), "no space left")
}

func TestATerminalPromptsTypesAndInterrupts(t *testing.T) {
	p := newHost(t).command("run sh -c", `printf 'name?'; read name; echo "hello $name!"; exec sleep 1000`)
	fd := got(unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0))
	master := os.NewFile(uintptr(fd), "ptmx")
	defer master.Close()
	require.NoError(t, master.SetDeadline(time.Now().Add(patience)))
	require.NoError(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	terminal := got(os.OpenFile(fmt.Sprint("/dev/pts/", got(unix.IoctlGetUint32(fd, unix.TIOCGPTN))), os.O_RDWR|unix.O_NOCTTY, 0))
	defer terminal.Close()
	p.Stdin, p.Stdout, p.SysProcAttr = terminal, terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	p.start()

	screen := bufio.NewReader(master)
	assert.Equal(t, "name?", got(screen.ReadString('?')))
	got(master.WriteString("Ada\n"))
	assert.Contains(t, got(screen.ReadString('!')), "hello Ada!")
	got(master.WriteString("\x03"))
	assert.Contains(t, p.exits(130), "ended by SIGINT")
}
