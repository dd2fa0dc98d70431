package main

import (
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestViewSaysWhatIsWrongWithItsArguments(t *testing.T) {
	empty := t.TempDir()
	for line, want := range map[string]string{
		"view --listen 0.0.0.0:0": "loopback",
		"view --listen :7070":     "loopback",
		"view --listen db1:7070":  "loopback",
		"view --schema a b":       "not both",
		"view --schema=":          "--schema is empty",
		"view --run 1":            "folder",
		"view a b":                "at most 1",
	} {
		_, stderr := run(t, exitUsage, line)
		assert.Contains(t, stderr, want, line)
	}
	for line, want := range map[string]string{
		"view " + empty:                 empty,
		"view " + empty + "/absent":     "no running job",
		"view merged.json":              "give the folder",
		"view -f " + empty + "/nothing": "nothing",
	} {
		_, stderr := run(t, exitFailure, line)
		assert.Contains(t, stderr, want, line)
	}
}

func TestAnInterruptedViewEndsItsJobAndKeepsOnlyTheUsersOwnTraceFolder(t *testing.T) {
	home, tmp := t.TempDir(), t.TempDir()
	schema := filepath.Join(home, "schema")
	require.NoError(t, os.WriteFile(schema, []byte(`sh -c 'mkdir -p "$SPINDLE_TRACE"; echo "in $SPINDLE_TRACE" >&2; exec sleep 600'`), 0o600))
	for _, own := range []string{"", filepath.Join(home, "traces")} {
		p := command(t, "view --schema "+schema)
		if p.Env = append(p.Env, "TMPDIR="+tmp); own != "" {
			p.Env = append(p.Env, "SPINDLE_TRACE="+own)
		}
		folder := p.start().await("in ")
		require.DirExists(t, folder)
		require.NoError(t, p.Process.Signal(syscall.SIGTERM))
		p.exits(0)
		if own == "" {
			assert.NoDirExists(t, folder)
		} else {
			assert.DirExists(t, own)
		}
	}
}

// The launcher hands the signals back when the job has ended, and none may fall in between.
func TestAViewTidiesUpHoweverOftenItIsInterrupted(t *testing.T) {
	schema := filepath.Join(t.TempDir(), "schema")
	require.NoError(t, os.WriteFile(schema, []byte("sleep 600"), 0o600))
	for range 10 {
		tmp := t.TempDir()
		p := command(t, "TMPDIR="+tmp+" view --schema "+schema).start()
		p.await("open ")
		go func() {
			for p.Process.Signal(syscall.SIGTERM) == nil {
				runtime.Gosched()
			}
		}()
		p.exits(0)
		assert.Empty(t, got(filepath.Glob(filepath.Join(tmp, "spindle-view*"))))
	}
}
