package sidecar

import (
	"bufio"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	_ "github.com/spindle-go/spindle/examples/sidecar/kv" // so that a change to the library invalidates cached results
	"github.com/spindle-go/spindle/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// pod runs commands as the manifest's containers would, with one folder for both
// the image and the volume.
type pod struct {
	*testing.T
	ctx context.Context
	dir string
}

type process struct {
	*exec.Cmd
	lines *bufio.Scanner
}

func (p *pod) command(args ...string) *exec.Cmd {
	args = slices.Clone(args)
	for i := range args {
		args[i] = strings.Replace(args[i], "/run/kv", p.dir, 1)
	}
	cmd := exec.CommandContext(p.ctx, filepath.Join(p.dir, args[0]), args[1:]...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SPINDLE_") })
	return cmd
}

func (p *pod) start(args ...string) *process {
	cmd := p.command(args...)
	out, err := cmd.StdoutPipe()
	require.NoError(p, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(p, cmd.Start())
	p.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return &process{cmd, bufio.NewScanner(out)}
}

func (p *pod) prints(from *process, want string) {
	p.Helper()
	require.True(p, from.lines.Scan(), "want %q", want)
	require.Contains(p, from.lines.Text(), want)
}

func clientCommand(args ...string) []string {
	return append([]string{"/kvclient", "-dial=unix:/run/kv/kv.sock"}, args...)
}

func (p *pod) client(args ...string) (string, bool) {
	out, err := p.command(clientCommand(args...)...).CombinedOutput()
	return strings.TrimSpace(string(out)), err == nil
}

// commands returns those of the manifest, which are written as JSON.
func commands(t *testing.T) (server, probe, app []string) {
	manifest, err := os.ReadFile("pod.yaml")
	require.NoError(t, err)
	found := regexp.MustCompile(`command: (.*)`).FindAllSubmatch(manifest, -1)
	require.Len(t, found, 3)
	for i, command := range []*[]string{&server, &probe, &app} {
		require.NoError(t, json.Unmarshal(found[i][1], command))
	}
	return server, probe, app
}

func TestThePodsCommandsServeProbeAndDrain(t *testing.T) {
	dir, err := os.MkdirTemp("", "kv") // TempDir's may be too long for a socket
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	require.NoError(t, testkit.Build(dir, "./..."))
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	p := &pod{t, ctx, dir}
	serve, probe, application := commands(t)

	out, ok := p.client("-timeout=50ms", "ready")
	require.False(t, ok, "ready without a server: %s", out)
	app := p.start(slices.Insert(application, 1, "-every=1ms")...)
	server := p.start(append(serve, "-capacity=1000")...)
	p.prints(server, "serving")
	require.NoError(t, p.command(slices.Insert(probe, len(probe)-1, "-timeout=1m")...).Run())
	p.prints(app, "1")

	out, ok = p.client("put", "colour", "teal")
	require.True(t, ok, out)
	out, _ = p.client("get", "colour")
	assert.Equal(t, `"teal"`, out)
	out, _ = p.client("get", "shape")
	assert.Equal(t, "no such key", out)
	out, _ = p.client("put", "essay", strings.Repeat("x", 1000))
	assert.Contains(t, out, "kv: full")
	waiter := p.start(clientCommand("await", "shape")...)
	p.prints(server, `awaits "shape"`)
	p.client("put", "shape", "round")
	p.prints(waiter, `"round"`)

	// A call that has started keeps the server alive, but no longer ready.
	waiter = p.start(clientCommand("-timeout=2m", "await", "size")...)
	p.prints(server, `awaits "size"`)
	require.NoError(t, server.Process.Signal(syscall.SIGTERM))
	p.prints(server, "draining")
	require.Eventually(t, func() bool { _, ready := p.client("-timeout=50ms", "ready"); return !ready }, time.Minute, time.Millisecond)
	require.Eventually(t, func() bool { _, err := os.Stat(filepath.Join(dir, "kv.sock")); return err != nil }, time.Minute, time.Millisecond)
	successor := p.start(serve...)
	p.prints(successor, "serving")
	require.NoError(t, waiter.Process.Kill())
	p.prints(server, "drained")
	require.NoError(t, server.Wait())

	// The application has gone on with the successor, and no call has failed.
	out, ok = p.client("await", "visits")
	require.True(t, ok, out)
	require.NoError(t, app.Process.Signal(syscall.SIGTERM))
	last := 1
	for app.lines.Scan() {
		last++
		require.Equal(t, strconv.Itoa(last), app.lines.Text())
	}
	require.NoError(t, app.Wait())
	out, _ = p.client("get", "visits")
	assert.Equal(t, strconv.Quote(strconv.Itoa(last)), out)
}
