package examples

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	_ "github.com/spindle-go/spindle" // so that a change to the library invalidates cached results
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// outputs has a pattern for each line that an example prints, in sorted order
// since a watch and an event may come either way round.
var outputs = map[string][]string{
	"pingpong": {`"hello" came back 10000 times over (shm|tcp), in \S+s per round trip`},
	"handler": {
		`server answers "spindle" with "SPINDLE"`,
		`server answers "warp" with "WARP"`,
		`server answers "weft" with "WEFT"`,
	},
	"watch": {
		`event: abrupt connected`,
		`event: abrupt lost \(.*peer lost.*\)`,
		`event: polite closed`,
		`event: polite connected`,
		`subscribed`,
		`watch: the connection to abrupt has ended`,
		`watch: the connection to polite has ended`,
	},
}

func TestEveryExampleRunsWithoutArgumentsAndEnds(t *testing.T) {
	bin := t.TempDir()
	mains, err := filepath.Glob("*/main.go")
	require.NoError(t, err)
	build := []string{"build", "-buildvcs=false", "-o", bin}
	for _, main := range mains {
		name := filepath.Dir(main)
		if tests, _ := filepath.Glob(name + "/*_test.go"); len(tests) == 0 {
			require.Contains(t, outputs, name, "an example has a test of its own, or its output here")
			build = append(build, "./"+name)
		}
	}
	out, err := exec.Command("go", build...).CombinedOutput()
	require.NoError(t, err, "%s", out)

	for name, patterns := range outputs {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			var stderr bytes.Buffer
			cmd := exec.CommandContext(ctx, filepath.Join(bin, name))
			cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SPINDLE_") })
			cmd.Stderr, cmd.WaitDelay = &stderr, 10*time.Second
			out, err := cmd.Output()
			require.NoError(t, err, "%s%s", out, &stderr)
			assert.Empty(t, stderr.String())

			lines := slices.Sorted(strings.Lines(string(out)))
			require.Len(t, lines, len(patterns), "%s", out)
			for i, pattern := range patterns {
				assert.Regexp(t, "^"+pattern+"\n$", lines[i])
			}
		})
	}
}
