package job

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

const (
	plainEnv  = "SPINDLE_JOB_RANK=1 SPINDLE_JOB_SIZE=2 SPINDLE_JOB_ROOT=a:1 "
	podEnv    = "JOB_COMPLETION_INDEX=1 SPINDLE_JOB_SIZE=2 SPINDLE_JOB_ROOT=a:1 "
	srunEnv   = "SLURM_JOB_ID=5 SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SPINDLE_JOB_ROOT=a:1 "
	mpirunEnv = "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_SIZE=1 PMIX_NAMESPACE=65537 SPINDLE_JOB_ROOT=a:1 "
	closedPMI = "PMI_FD=999 PMI_RANK=0 PMI_SIZE=1 "
)

// startedWith makes the pairs all that the test knows of launchers.
func startedWith(t *testing.T, pairs string) {
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		for _, prefix := range []string{"SPINDLE_", "SLURM_", "PMI", "OMPI_", indexVariable} {
			if strings.HasPrefix(name, prefix) {
				t.Setenv(name, "")
			}
		}
	}
	t.Setenv(joinedVariable, "")
	for pair := range strings.FieldsSeq(pairs) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

func TestTheInnermostLauncherWins(t *testing.T) {
	for pairs, want := range map[string]string{
		"":                       "",
		"JOB_COMPLETION_INDEX=3": "",
		"SLURM_JOB_ID=5 SLURM_PROCID=0 SLURM_NTASKS=4": "",
		srunEnv + "SLURM_STEP_ID=4294967290":           "",
		srunEnv + "SLURM_PTY_PORT=4000":                "",
		podEnv:                                         "an indexed Job",
		podEnv + srunEnv:                               "srun",
		srunEnv + mpirunEnv:                            "mpirun",
		srunEnv + closedPMI + mpirunEnv:                "mpirun",
		srunEnv + mpirunEnv + "PMI_PORT=a:1 PMI_ID=0":  "PMI",
		srunEnv + closedPMI + plainEnv:                 "plain variables",
	} {
		startedWith(t, pairs)
		got, _, err := detect()
		require.NoError(t, err, pairs)
		assert.Equal(t, want, got, pairs)
	}
}

func TestAWrongVariableIsAnErrorThatNamesIt(t *testing.T) {
	for pairs, want := range map[string]string{
		plainEnv + "SPINDLE_JOB_RANK=2":   `SPINDLE_JOB_RANK="2": want 0 to 1`,
		plainEnv + "SPINDLE_JOB_SIZE=":    "SPINDLE_JOB_SIZE is not set",
		plainEnv + "SPINDLE_JOB_SIZE=0":   `SPINDLE_JOB_SIZE="0"`,
		plainEnv + "SPINDLE_JOB_ROOT=":    "SPINDLE_JOB_ROOT is not set",
		plainEnv + "SPINDLE_JOB_ROOT=a":   `SPINDLE_JOB_ROOT="a"`,
		plainEnv + "SPINDLE_JOB_ROOT=a:0": `SPINDLE_JOB_ROOT="a:0"`,
		plainEnv + "SPINDLE_JOB_ID=[1,0]": `SPINDLE_JOB_ID="[1,0]"`,
		"SPINDLE_JOB_TIMEOUT=5":           `SPINDLE_JOB_TIMEOUT="5"`,
		"SPINDLE_JOB_SIZE=2":              "neither SPINDLE_JOB_RANK nor JOB_COMPLETION_INDEX",
		podEnv + "SPINDLE_JOB_SIZE=":      "SPINDLE_JOB_SIZE is not set",
		srunEnv + "SPINDLE_JOB_ROOT=":     "without --mpi=pmi2: SPINDLE_JOB_ROOT is not set",
		mpirunEnv + "SPINDLE_JOB_ROOT=":   "mpirun -x SPINDLE_JOB_ROOT=",
		srunEnv + closedPMI:               "PMI_FD=999: not a socket",
		"PMI_PORT=a:1":                    "PMI_ID is not set",
		"SPINDLE_KEY=short":               "SPINDLE_KEY or Config.Key is too short",
	} {
		startedWith(t, pairs)
		j, err := Join(t.Context())
		assert.ErrorContains(t, err, want)
		assert.Nil(t, j)
	}
}

func TestAJobListensOnTheNetworkOnlyIfItMayHaveSeveralHosts(t *testing.T) {
	for _, c := range []struct {
		root        string
		oneHost     bool
		first, rest string
	}{
		{"db:7", false, ":7", ":0"},
		{"db:7", true, "127.0.0.1:7", "127.0.0.1:0"},
		{"localhost:7", false, "127.0.0.1:7", "127.0.0.1:0"},
		{"[::1]:7", false, "[::1]:7", "[::1]:0"},
		{"unix:@a", false, "unix:@a", "local"},
		{"unix:/a", false, "unix:/a", "unix:/a.1"},
	} {
		for rank, want := range []string{c.first, c.rest} {
			s, err := newRooted(identity{name: Name{Rank: uint32(rank)}}, 2, c.root, c.oneHost)
			require.NoError(t, err)
			assert.Equal(t, want, cmp.Or(s.(*rooted).listen, "local"), c)
		}
	}
}

func TestJobsOfOneUserHaveDifferentKeys(t *testing.T) {
	const users = "a key of the user's own"
	startedWith(t, "")
	key := func(who identity, config spindle.Config) string {
		key, err := who.nodeKey(config)
		require.NoError(t, err)
		return key
	}
	seen := make(map[string]bool)
	for _, who := range []identity{{}, {key: "a"}, {key: "b"}, {scope: "a"}, {scope: "b"}} {
		seen[key(who, spindle.Config{Key: users})] = true
	}
	assert.Len(t, seen, 5)
	assert.True(t, seen[users])
	assert.Equal(t, "made", key(identity{key: "made"}, spindle.Config{}))
	assert.Empty(t, key(identity{key: "made"}, spindle.Config{TLS: new(tls.Config)}))
	assert.Empty(t, key(identity{}, spindle.Config{Insecure: true}))
	_, err := identity{scope: "a"}.nodeKey(spindle.Config{})
	assert.ErrorIs(t, err, spindle.ErrUnauthorized)
}

func TestRanksOfOneMpirunShareASecretPlace(t *testing.T) {
	folder := filepath.Join(t.TempDir(), strings.Repeat("x", maxSocketPath))
	require.NoError(t, os.Mkdir(folder, 0o700))
	place := func(launch string) [2]string {
		key, root, err := meetingPlace(folder, launch)
		require.NoError(t, err)
		return [2]string{key, root}
	}
	first, other := place("1"), place("2")
	assert.Equal(t, first, place("1"))
	assert.NotEqual(t, first[0], other[0])
	assert.NotEqual(t, first[1], other[1])
	if runtime.GOOS == "linux" {
		assert.Less(t, len(first[1]), maxSocketPath)
	}
	files, err := os.ReadDir(folder)
	require.NoError(t, err)
	require.Len(t, files, 2)
	info, err := files[0].Info()
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	require.NoError(t, os.Chmod(folder, 0o777))
	_, _, err = meetingPlace(folder, "1")
	assert.ErrorContains(t, err, "only this user")
}

func TestAProcessAloneIsAJobOfOneAsOftenAsItLikes(t *testing.T) {
	startedWith(t, "")
	for range 2 {
		ctx, cancel := context.WithCancel(t.Context())
		j, err := Join(ctx)
		require.NoError(t, err)
		cancel()
		assert.Equal(t, j.Name().String(), j.Node().Name())
		assert.Equal(t, Name{Job: NewID(j.Name().Job.Family(), 1)}, j.Name())
		assert.Equal(t, []int{1, 1}, []int{j.World().Size(), j.Self().Size()})
		assert.Nil(t, j.Parent())

		require.NoError(t, j.Self().Send(t.Context(), 0, 1, []byte("self")))
		require.NoError(t, j.World().Send(t.Context(), 0, 1, []byte("world")))
		buf := make([]byte, 5)
		_, err = j.World().Recv(t.Context(), 0, spindle.AnyTag, buf)
		require.NoError(t, err)
		assert.Equal(t, "world", string(buf))
		require.NoError(t, j.Close())
		require.NoError(t, j.Close())
	}
}

func TestARanksChildDoesNotFindThePMIOfALauncherFurtherOut(t *testing.T) {
	for _, outer := range []string{closedPMI, "PMI_PORT=a:1 PMI_ID=0 "} {
		startedWith(t, outer+"SPINDLE_JOB_RANK=0 SPINDLE_JOB_SIZE=1")
		j, err := Join(t.Context())
		membership.tried, membership.held = "", false
		require.NoError(t, err)
		require.NoError(t, j.Close())

		t.Setenv(joinedVariable, "0"+os.Getenv(joinedVariable)) // as another process reads it
		way, _, err := detect()
		assert.NoError(t, err, outer)
		assert.Empty(t, way, outer)
	}
}

func TestAFailedJoinMayBeTriedAgainUnlessItHasUsedUpTheLauncher(t *testing.T) {
	forget := func() { membership.tried, membership.held = "", false }
	t.Cleanup(forget)
	startedWith(t, "SPINDLE_JOB_RANK=0 SPINDLE_JOB_SIZE=1")
	_, err := JoinWith(t.Context(), Config{Node: spindle.Config{LogLevel: "wrong"}})
	require.ErrorContains(t, err, "LogLevel")
	j, err := Join(t.Context())
	require.NoError(t, err)
	require.NoError(t, j.Close())
	_, err = Join(t.Context())
	require.ErrorContains(t, err, "has called Join before")

	forget()
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer mute.Close()
	startedWith(t, "PMI_ID=0 PMI_PORT="+mute.Addr().String())
	_, err = JoinWith(t.Context(), Config{Timeout: 200 * time.Millisecond})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	_, err = Join(t.Context())
	require.ErrorContains(t, err, "PMI gives a process no second try")
}
