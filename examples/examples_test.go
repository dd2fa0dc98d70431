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
	"github.com/spindle-go/spindle/internal/testkit"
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
	"http": {
		`GET /hello/spindle: 200 hello, "spindle"`,
		`GET /nowhere: 404 404 page not found`,
		`POST /count: 200 8388608 bytes`,
	},
	"remote/pingpong": {`the ball came back 1000 times, in \S+s per round trip`},
	"remote/workers":  {`100 jobs done; the squares add up to 338350`, `a worker died with job 50`},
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

func TestEveryExampleHasATestOfItsOwnOrItsOutputHere(t *testing.T) {
	for _, pattern := range []string{"*/main.go", "*/*/main.go"} {
		mains, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, mains)
		for _, main := range mains {
			name := filepath.Dir(main)
			top, _, _ := strings.Cut(name, "/")
			if tests, _ := filepath.Glob(top + "/*_test.go"); len(tests) == 0 {
				assert.Contains(t, outputs, name)
			}
		}
	}
}

func TestEveryExampleRunsWithoutArgumentsAndEnds(t *testing.T) {
	for name, patterns := range outputs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program := filepath.Join(t.TempDir(), "example")
			require.NoError(t, testkit.Build(program, "./"+name))
			for _, plugins := range []string{"", "tcp"} {
				lines := run(t, program, plugins)
				require.Len(t, lines, len(patterns), "%s", lines)
				for i, pattern := range patterns {
					assert.Regexp(t, "^"+pattern+"\n$", lines[i])
				}
			}
		})
	}
}

// run returns the lines that program prints, sorted.
func run(t *testing.T, program, plugins string) []string {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SPINDLE_") })
	cmd.Env = append(cmd.Env, "SPINDLE_PLUGINS="+plugins)
	cmd.Stderr, cmd.WaitDelay = &stderr, 10*time.Second
	out, err := cmd.Output()
	require.NoError(t, err, "%s%s", out, &stderr)
	for line := range strings.Lines(stderr.String()) {
		assert.Regexp(t, "WRN (lost a peer|dead letter).* package=remote", line, "only the killed worker is worth a warning")
		assert.Contains(t, t.Name(), "workers")
	}
	return slices.Sorted(strings.Lines(string(out)))
}
