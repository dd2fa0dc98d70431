package docs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A depth says how far a block was checked.
type depth string

const (
	goRun         depth = "Go programs run, and their output compared"
	goTypeChecked depth = "Go blocks type-checked"
	excerpt       depth = "blocks found in the file that they quote"
	shellRun      depth = "shell blocks run"
	shellCompiled depth = "shell blocks whose go commands were compiled (with HARNESS_FULL), and the others run"
	shellPartly   depth = "shell blocks run or compiled, but for commands that a marker excepts"
	shellParsed   depth = "shell blocks that cannot run here, and were parsed"
	compared      depth = "sample outputs compared with real ones"
	ownFormat     depth = "files read by Spindle's parser"
	dataSyntax    depth = "JSON and YAML blocks checked for syntax alone"
	diagram       depth = "diagrams, not checked"
)

func TestEveryBlockIsChecked(t *testing.T) {
	var mutex sync.Mutex
	counts := map[depth]int{}
	t.Cleanup(func() {
		for _, d := range slices.Sorted(maps.Keys(counts)) {
			t.Logf("%3d %s", counts[d], d)
		}
	})
	require.NotEmpty(t, pages()["README.md"].blocks)
	// Most of the time goes on waiting for processes, so this is wider than -parallel.
	var running sync.WaitGroup
	slots := make(chan struct{}, 6)
	for name, p := range pages() {
		for _, b := range p.blocks {
			slots <- struct{}{}
			running.Go(func() {
				defer func() { <-slots }()
				t.Run(fmt.Sprintf("%s:%d", name, b.line), func(t *testing.T) {
					d, err := check(t.Context(), b, t.TempDir())
					if errors.Is(err, errMissing) {
						t.Skip(err)
					}
					require.NoError(t, err)
					mutex.Lock()
					defer mutex.Unlock()
					counts[d]++
				})
			})
		}
	}
	running.Wait()
}

// check may fill dir, which is empty.
func check(ctx context.Context, b block, dir string) (depth, error) {
	for key := range b.markers {
		if !slices.Contains([]string{"prints", "client", "ready", "needs", "from", "before", "except", "output of", "format", "diagram"}, key) {
			return "", fmt.Errorf("unknown marker %q: doc.go lists them", key)
		}
	}
	if file, ok := b.marker("from"); ok {
		return excerpt, checkExcerpt(b.text, file)
	}
	if format, ok := b.marker("format"); ok {
		return ownFormat, checkFormat(ctx, format, b.text, dir)
	}
	if command, ok := b.marker("output of"); ok {
		return compared, checkOutput(ctx, b, command, dir)
	}
	if _, ok := b.marker("diagram"); ok && (b.language == "" || b.language == "text") || b.language == "mermaid" {
		return diagram, nil
	}
	switch b.language {
	case "go":
		return checkGo(ctx, b, dir)
	case "sh":
		return checkShell(ctx, b, dir)
	case "json", "yaml":
		return dataSyntax, checkData(b)
	}
	return "", errors.New("nothing checks this block: give it a language or a marker, as doc.go says")
}

func TestAWrongBlockFails(t *testing.T) {
	const program = "package main\nfunc main() { println() }"
	for _, c := range []struct{ markers, language, text, want string }{
		{"", "", "anything", "nothing checks"},
		{"<!-- skip -->", "go", "", "unknown marker"},
		{"<!-- diagram -->", "go", "conn.Post()", "no field or method Post"},
		{"", "go", `conn.Send(1, "text")`, "not enough arguments"},
		{"", "go", "conn.Close", "is not used"},
		{"", "go", program, "prints"},
		{"<!-- prints: hello -->", "go", program, `want "hello`},
		{"<!-- from: doc.go -->", "go", "package elsewhere", "lacks"},
		{"", "sh", "echo 'open", "closing quote"},
		{"", "sh", "true | spindle bench --fast", "unknown flag"},
		{"", "sh", "go run ./cmd/spindle bench speed", "unknown test"},
		{"", "sh", "SPINDLE_POLL=fast ./server", "want adaptive"},
		{"", "sh", "export SPINDLE_POL=spin", "SPINDLE_POL"},
		{"", "sh", "go run ./examples/absent", "does not exist"},
		{"", "sh", "go test ./test/faults -kils 5", "no flag -kils"},
		{"", "sh", "go test ./test/faults -run Absent", "no test"},
		{"", "sh", "spindle profile absent\ntrue", "exit status 1"},
		{"", "sh", "spindle profile absent | cat", "exit status 1"},
		{"", "sh", "spindle view absent", "absent"},
		{"", "sh", "spindle pipe --listen unix:absent/socket", "absent"},
		{"<!-- except: srun -->", "sh", "srun ./heat", "no reason"},
		{"<!-- except: srun, which needs Slurm -->", "sh", "./heat", "no command has"},
		{"<!-- except: srun, which needs Slurm -->", "sh", "srun ./heat\nfalse", "exit status 1"},
		{"<!-- before: need 'a card' false -->", "sh", "true", "needs a card"},
		{"<!-- output of: echo rank 1 -->", "text", "rank 2", "does not print"},
		{"<!-- format: faults -->", "", "slow peer=db", "slow"},
		{"<!-- format: schema -->", "sh", "-n many ./heat", "many"},
		{"", "json", "{]", "invalid character"},
		{"", "yaml", "a: [", "yaml"},
	} {
		source := strings.Join([]string{c.markers, "```" + c.language, c.text, "```"}, "\n")
		_, err := check(t.Context(), parsePage("wrong.md", []byte(source)).blocks[0], t.TempDir())
		assert.ErrorContains(t, err, c.want, source)
	}
}
