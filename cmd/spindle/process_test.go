package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle/internal/testkit"
)

// patience bounds a process that should end by itself. It is no promise of speed.
const patience = 2 * time.Minute

// binary is the program under test, as users build it.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "spindle-cli")
	if err != nil {
		panic(err)
	}
	exit := func(code int) {
		_ = os.RemoveAll(dir)
		os.Exit(code)
	}
	binary = filepath.Join(dir, "spindle")
	if err := testkit.Build(binary, "."); err != nil {
		fmt.Fprintln(os.Stderr, err)
		exit(1)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(exit))
}

// process is one run of the binary. Its standard streams may be replaced before start.
type process struct {
	*exec.Cmd
	t      *testing.T
	stdout bytes.Buffer
	stderr *bufio.Reader
}

// command takes a line as a shell would: variables first, then the arguments.
func command(t *testing.T, line string) *process {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	args := strings.Fields(line)
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SPINDLE_") })
	for len(args) > 0 && strings.Contains(args[0], "=") {
		env, args = append(env, args[0]), args[1:]
	}
	p := &process{Cmd: exec.CommandContext(ctx, binary, args...), t: t}
	p.Env, p.Stdout = env, &p.stdout
	return p
}

// osPipe returns a pipe whose reads fail rather than hang.
func osPipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { r.Close(); w.Close() })
	require.NoError(t, r.SetReadDeadline(time.Now().Add(patience)))
	return r, w
}

func (p *process) start() *process {
	r, w := osPipe(p.t)
	defer w.Close()
	p.Stderr, p.stderr = w, bufio.NewReader(r)
	require.NoError(p.t, p.Start())
	p.t.Cleanup(func() { _ = p.Wait() }) // the test's context has killed it by now
	return p
}

// await reads stderr up to a line with this prefix, and returns the rest of the line.
func (p *process) await(prefix string) string {
	p.t.Helper()
	for seen := ""; ; {
		line, err := p.stderr.ReadString('\n')
		seen += line
		require.NoError(p.t, err, "no %q in:\n%s", prefix, seen)
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			return strings.TrimSpace(rest)
		}
	}
}

func (p *process) address() string {
	p.t.Helper()
	return p.await("listening on ")
}

// killed is the exit status that exec reports for death by a signal.
const killed = -1

// exits requires an exit status, and returns the unread part of stderr. As a
// child would hold stderr open, it also shows that none was left behind.
func (p *process) exits(status int) (stderr string) {
	p.t.Helper()
	rest, err := io.ReadAll(p.stderr)
	require.NoError(p.t, err, "%s", rest)
	_ = p.Wait() // the status says it all
	require.Equal(p.t, status, p.ProcessState.ExitCode(), "%s\n%s", p.Args[1:], rest)
	return string(rest)
}

func run(t *testing.T, status int, line string) (stdout, stderr string) {
	t.Helper()
	p := command(t, line).start()
	stderr = p.exits(status)
	return p.stdout.String(), stderr
}

// objects requires one JSON object per line.
func objects(t *testing.T, text string) []map[string]any {
	t.Helper()
	var all []map[string]any
	for line := range strings.Lines(text) {
		var object map[string]any
		require.NoError(t, json.Unmarshal([]byte(line), &object), line)
		all = append(all, object)
	}
	return all
}
