package profile_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/profile"
)

// lack skips for want of something, except in CI, which has it.
func lack(t *testing.T, what string, err error) {
	t.Helper()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("CI needs %s: %v", what, err)
	} else if err != nil {
		t.Skipf("this needs %s: %v", what, err)
	}
}

func execute(t *testing.T, args ...string) error {
	if out, err := exec.CommandContext(patient(t), args[0], args[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", args[0], err, out)
	}
	return nil
}

// offTheNetwork starts a command line: mpirun listens on every interface that it has.
var offTheNetwork = []string{"unshare", "--map-root-user", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh"}

// underOpenMPI returns the NAME of the pattern's files.
func underOpenMPI(t *testing.T, program string, stage int) string {
	dir := t.TempDir()
	name := filepath.Join(dir, "theirs")
	require.NoError(t, execute(t, slices.Concat(offTheNetwork, strings.Fields(`mpirun.openmpi --allow-run-as-root --oversubscribe
		--mca oob_tcp_if_include lo --mca btl vader,self --mca btl_vader_single_copy_mechanism none
		--mca pml_monitoring_enable 2 --mca pml_monitoring_enable_output 3`),
		[]string{"--mca", "orte_tmpdir_base", dir, "--mca", "pml_monitoring_filename", name, "-np", fmt.Sprint(patternRanks), program, fmt.Sprint(stage)})...))
	return name
}

func underSpindle(t *testing.T, stage int, plugins ...string) string {
	name := filepath.Join(t.TempDir(), "ours")
	w := newWorld(t, patternRanks, spindle.Config{Profile: name, Plugins: plugins})
	w.pattern(t, stage)
	w.close(t)
	return name
}

func rankText(t *testing.T, name string, rank int) string {
	text, err := os.ReadFile(fmt.Sprintf("%s.%d.prof", name, rank))
	require.NoError(t, err)
	return string(text)
}

func rankProfile(t *testing.T, name string, rank int) profile.Profile {
	profiles, err := profile.Read(strings.NewReader(rankText(t, name, rank)))
	require.NoError(t, err)
	require.Len(t, profiles, 1)
	return profiles[0]
}

// matrices runs Open MPI's profile2mat on all ranks' files, and returns what it has written by suffix.
func matrices(t *testing.T, name string) map[string]string {
	var all string
	for rank := range patternRanks {
		all += rankText(t, name, rank)
	}
	require.NoError(t, os.WriteFile(name+".prof", []byte(all), 0o600))
	require.NoError(t, execute(t, "profile2mat", name+".prof"))
	files, err := filepath.Glob(name + "_*.mat")
	require.NoError(t, err)
	found := map[string]string{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		found[strings.TrimPrefix(file, name)] = string(text)
	}
	return found
}

func TestOpenMPIAgrees(t *testing.T) {
	program := filepath.Join(t.TempDir(), "pattern")
	lack(t, "Debian's openmpi-bin and libopenmpi-dev", execute(t, "mpicc.openmpi", "--showme:version"))
	lack(t, "a network namespace", execute(t, append(slices.Clone(offTheNetwork), "true")...))
	require.NoError(t, execute(t, "mpicc.openmpi", "-o", program, "testdata/pattern.c"))
	theirs := map[int]string{}
	for stage := messages; stage <= collectives; stage++ {
		theirs[stage] = underOpenMPI(t, program, stage)
	}
	sameRows := func(t *testing.T, pattern, theirs, ours string) {
		t.Helper()
		rows := regexp.MustCompile(`(?m)^(` + pattern + `)`)
		for rank := range patternRanks {
			want := rows.FindAllString(rankText(t, theirs, rank), -1)
			require.NotEmpty(t, want)
			assert.ElementsMatch(t, want, rows.FindAllString(rankText(t, ours, rank), -1))
		}
	}

	for _, plugin := range []string{"shm", "tcp"} {
		ours := underSpindle(t, collectives, plugin)
		t.Run("on whole E rows and section titles over "+plugin, func(t *testing.T) {
			sameRows(t, `E\t.*|# [A-Z ]+$`, theirs[messages], underSpindle(t, messages, plugin))
		})
		// Open MPI's histograms then have its own messages too.
		t.Run("on E, S and R rows amid collectives over "+plugin, func(t *testing.T) {
			sameRows(t, `[ESR]\t.* sent`, theirs[collectives], ours)
		})
		t.Run("on each collective's totals over "+plugin, func(t *testing.T) {
			sameRows(t, `D\t(half|[A-Z][a-z]).*\n.*\n.*\n.*`, theirs[collectives], ours)
		})
	}

	ours := underSpindle(t, collectives)
	t.Run("on what collectives add to C rows", func(t *testing.T) {
		// Each library has collectives of its own in the making of groups and windows.
		added := func(before, after string, rank int) (rise [patternRanks]profile.Count) {
			for to := range rise {
				a, b := with(rankProfile(t, before, rank), profile.Peer{Rank: to}), with(rankProfile(t, after, rank), profile.Peer{Rank: to})
				rise[to] = profile.Count{Messages: b.Collective.Messages - a.Collective.Messages, Bytes: b.Collective.Bytes - a.Collective.Bytes}
			}
			return rise
		}
		without := underSpindle(t, groupsAndWindows)
		for rank := range patternRanks {
			want := added(theirs[groupsAndWindows], theirs[collectives], rank)
			require.NotZero(t, want)
			assert.Equal(t, want, added(without, ours, rank))
		}
	})

	t.Run("that profile2mat reads our files", func(t *testing.T) {
		want, got := matrices(t, theirs[collectives]), matrices(t, ours)
		require.Len(t, want, 15)
		for suffix, matrix := range want {
			require.Contains(t, got, suffix)
			if strings.Contains(suffix, "external") || strings.Contains(suffix, "osc") {
				assert.Equal(t, matrix, got[suffix], suffix)
			}
		}
	})

	t.Run("on every byte of its own files, read and written again", func(t *testing.T) {
		for rank := range patternRanks {
			var text strings.Builder
			p := rankProfile(t, theirs[collectives], rank)
			require.NoError(t, p.Write(&text))
			assert.Equal(t, rankText(t, theirs[collectives], rank), regexp.MustCompile(`# spindle .*\n`).ReplaceAllString(text.String(), ""))
		}
	})
}
