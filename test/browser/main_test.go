package browser

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// patience bounds a test. It is no promise of speed.
const patience = 2 * time.Minute

// programs is the folder of spindle and ring.
var programs string

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) (err error) {
	if programs, err = os.MkdirTemp("", "browser"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(programs) }() // it is temporary
	for _, from := range [][2]string{{"../..", "./cmd/spindle"}, {".", "./ring"}} {
		if out, err := exec.Command("go", "build", "-C", from[0], "-buildvcs=false", "-ldflags=-s -w", "-o", programs+"/", from[1]).CombinedOutput(); err != nil {
			return fmt.Errorf("go build: %w\n%s", err, out)
		}
	}
	defer closeBrowser()
	m.Run()
	return nil
}

// host keeps one test's jobs and temporary files from all others.
type host struct {
	t         *testing.T
	home, tmp string
}

func newHost(t *testing.T) *host {
	needBrowser(t)
	home, err := os.MkdirTemp(programs, "") // short enough for a socket's path
	require.NoError(t, err)
	h := &host{t, home, filepath.Join(home, "tmp")}
	require.NoError(t, os.Mkdir(h.tmp, 0o700))
	return h
}

// process has its stdout and stderr in one pipe.
type process struct {
	*exec.Cmd
	t      *testing.T
	output *bufio.Reader
}

// start takes words as a shell would: variables first, then the program and its arguments.
func (h *host) start(words ...string) *process {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SPINDLE_") })
	env = append(env, "SPINDLE_JOB_DIR="+h.home, "TMPDIR="+h.tmp, "PATH="+programs+":"+os.Getenv("PATH"))
	for strings.Contains(words[0], "=") {
		env, words = append(env, words[0]), words[1:]
	}
	r, w, err := os.Pipe()
	require.NoError(h.t, err)
	defer w.Close()
	require.NoError(h.t, r.SetReadDeadline(time.Now().Add(patience)))
	ctx, cancel := context.WithTimeout(h.t.Context(), patience)
	p := &process{exec.CommandContext(ctx, filepath.Join(programs, words[0]), words[1:]...), h.t, bufio.NewReader(r)}
	p.Env, p.Dir, p.Stdout, p.Stderr = env, h.home, w, w
	p.Cancel, p.WaitDelay = func() error { return p.Process.Signal(syscall.SIGTERM) }, patience
	h.t.Cleanup(func() { cancel(); _ = p.Wait(); r.Close() })
	require.NoError(h.t, p.Start())
	return p
}

// await reads up to a line with this prefix, and returns the rest of the line.
func (p *process) await(prefix string) string {
	p.t.Helper()
	for seen := ""; ; {
		line, err := p.output.ReadString('\n')
		seen += line
		require.NoError(p.t, err, "no %q in:\n%s", prefix, seen)
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			return strings.TrimSpace(rest)
		}
	}
}

// view runs spindle view, and opens its page.
func (h *host) view(args ...string) (*process, *tab) {
	p := h.start(append([]string{"spindle", "view"}, args...)...)
	return p, openTab(h.t, p.await("open "))
}
