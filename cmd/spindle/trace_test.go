package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTraceTurnsARecordedRunIntoJSON(t *testing.T) {
	dir := t.TempDir()
	for range 2 {
		listener := command(t, "SPINDLE_TRACE="+dir+" pipe --listen 127.0.0.1:0").start()
		dialler := command(t, "SPINDLE_TRACE="+dir+" pipe --dial "+listener.address())
		dialler.Stdin = strings.NewReader("hello")
		dialler.start().exits(0)
		listener.exits(0)
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "\x1b[2J.sptrace"), nil, 0o600))

	stdout, stderr := run(t, 0, "trace "+dir)
	require.True(t, json.Valid([]byte(stdout)))
	require.Contains(t, stdout, `"ph":"f"`)
	require.Contains(t, stderr, `warning: "\x1b[2J.sptrace" is left out: the file is empty`)
	require.Contains(t, stderr, "2 runs, and this is number 2")
	require.Contains(t, stderr, "nodes: 2,")

	output := filepath.Join(dir, "out.json")
	nothing, _ := run(t, 0, "trace --run 2 "+dir+" -o "+output)
	require.Empty(t, nothing)
	written, err := os.ReadFile(output)
	require.NoError(t, err)
	require.Equal(t, stdout, string(written))

	list, _ := run(t, 0, "trace --list "+dir)
	require.Regexp(t, `^RUN.*\n1 .* 2 +"spindle"\n2 .* 2 +"spindle"\n$`, list)

	for line, want := range map[string]string{
		"trace --run 3 " + dir:                  "has no run 3",
		"trace " + t.TempDir():                  "SPINDLE_TRACE",
		"trace " + dir + " -o " + output + "/x": "not a directory",
	} {
		_, stderr := run(t, exitFailure, line)
		require.Contains(t, stderr, want, line)
	}
}

func TestTraceChecksItsUsage(t *testing.T) {
	for line, want := range map[string]string{
		"trace":                  "give one folder",
		"trace a b":              "give one folder",
		"trace a --run 0":        "count from 1",
		"trace a --list --run 1": "neither",
		"trace a --output=":      "--output is empty",
		"trace a -o a.sptrace":   "a node's own file",
	} {
		_, stderr := run(t, exitUsage, line)
		require.Contains(t, stderr, want, line)
	}
}
