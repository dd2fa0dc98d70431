package simulation

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var mutantsFlag = flag.Bool("mutants", false, "build the library with each of five planted bugs, and expect a seed to fail")

// mutant is a bug, as a change of text in a file of the module.
type mutant struct{ name, file, right, wrong string }

var mutants = []mutant{
	{
		name:  "a message goes to the second receive that matches",
		file:  "matching/posted.go",
		right: "		if e.pattern().Matches(src, tag) {\n			return (*Receive[T])(e)",
		wrong: "		if e.pattern().Matches(src, tag) && (e.next == nil || !e.next.pattern().Matches(src, tag)) {\n			return (*Receive[T])(e)",
	},
	{
		name:  "a receive that takes over a transfer misses what had come",
		file:  "internal/engine/rendezvous_recv.go",
		right: "		r.inherit(t.msg, t.Moved())\n",
	},
	{
		name:  "Flush does not wait for queued copies",
		file:  "internal/engine/flush.go",
		right: "r.copyNo = c.lastCopy",
		wrong: "r.copyNo = 0",
	},
	{
		name:  "announced messages are pulled beyond the budget",
		file:  "internal/engine/rendezvous_recv.go",
		right: "chargeFor(t.Len()) <= l.room() {",
		wrong: "l.room() >= 0 {",
	},
	{
		name:  "a healed link does not repeat the frames that were missed",
		file:  "internal/relink/relink.go",
		right: "		l.kept.rewind()\n",
	},
}

func (m mutant) path(t *testing.T) string {
	path, err := filepath.Abs(filepath.Join("..", "..", m.file))
	require.NoError(t, err)
	return path
}

// apply returns the file with the bug in it.
func (m mutant) apply(t *testing.T) []byte {
	source, err := os.ReadFile(m.path(t))
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), m.right), "%s has changed: bring the mutant %q up to date", m.file, m.name)
	return []byte(strings.Replace(string(source), m.right, m.wrong, 1))
}

// The checkout stays as it is: the compiler is given a copy in the file's place.
func TestEachPlantedBugIsCaught(t *testing.T) {
	if !*mutantsFlag {
		t.Log("only checking that the bugs can be planted; -mutants builds and runs them")
	}
	failure := regexp.MustCompile(`seed (\d+) failed: .*`)
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			source := m.apply(t)
			if !*mutantsFlag {
				return
			}
			dir := t.TempDir()
			mutated, overlay := filepath.Join(dir, "mutated.go"), filepath.Join(dir, "overlay.json")
			replace, err := json.Marshal(map[string]map[string]string{"Replace": {m.path(t): mutated}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(mutated, source, 0o600))
			require.NoError(t, os.WriteFile(overlay, replace, 0o600))

			out, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-count=1",
				"-run", "^TestRandomHistoriesKeepThePromises$", ".", "-seeds", "2000").CombinedOutput()
			require.Error(t, err, "the bug has survived")
			caught := failure.FindSubmatch(out)
			require.NotNil(t, caught, "the run has failed, but not for a seed:\n%s", out)
			t.Logf("%s", caught[0])
			seed, err := strconv.ParseUint(string(caught[1]), 10, 64)
			require.NoError(t, err)
			require.Empty(t, simulate(t, seed, nil).failures, "seed %d fails without the bug too", seed)
		})
	}
}
