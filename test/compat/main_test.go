package compat

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle"
)

var record = flag.String("record", "", "first record this code's fixtures as testdata/`RELEASE`")

// patience bounds what should end by itself. It is no promise of speed.
const patience = time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// eachRelease checks every release's fixture of that name, after writing a new one if asked to.
func eachRelease(t *testing.T, name string, write, check func(t *testing.T, path string)) {
	if *record != "" {
		path := filepath.Join("testdata", *record, name)
		_, err := os.Stat(path)
		require.ErrorIs(t, err, os.ErrNotExist, "a release's fixtures are recorded once")
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		write(t, path)
	}
	paths, err := filepath.Glob(filepath.Join("testdata", "*", name))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) { check(t, path) })
	}
}

func writeLines[T any](t *testing.T, path string, values []T) {
	var b bytes.Buffer
	for _, v := range values {
		require.NoError(t, json.NewEncoder(&b).Encode(v))
	}
	require.NoError(t, os.WriteFile(path, b.Bytes(), 0o644))
}

// readLines fails on a key that T has no field for.
func readLines[T any](t *testing.T, path string) (values []T) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	lines := json.NewDecoder(bytes.NewReader(data))
	lines.DisallowUnknownFields()
	for lines.More() {
		var v T
		require.NoError(t, lines.Decode(&v))
		values = append(values, v)
	}
	require.NotEmpty(t, values)
	return values
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// open returns a node whose connections are a plain socket's bytes.
func open(t *testing.T, config spindle.Config) *spindle.Node {
	config.IgnoreEnv, config.Plugins, config.PeerTimeout = true, []string{"tcp"}, patience
	node, err := spindle.Open(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = node.Close() }) // a test that cares has closed it already
	return node
}
