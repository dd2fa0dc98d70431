package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestSmallAndLargeMessagesComeOverThePlugin(t *testing.T) {
	// TempDir has the test's name in it, which is too long for a socket.
	dir, err := os.MkdirTemp("", "sockpair")
	require.NoError(t, err)
	defer func() { assert.NoError(t, os.RemoveAll(dir)) }()
	for _, text := range []string{"hello", strings.Repeat("spindle", 500_000)} {
		var out strings.Builder
		require.NoError(t, greet(&out, "unix:"+filepath.Join(dir, "s"), []byte(text)))
		assert.True(t, strings.HasPrefix(out.String(), fmt.Sprintf("%q came over sockpair\n", text)), "%.100s", out.String())
	}
}

func TestAtAPortThePluginDeclinesAndSaysWhy(t *testing.T) {
	var out strings.Builder
	require.NoError(t, greet(&out, "127.0.0.1:0", []byte("hello")))
	assert.Contains(t, out.String(), `"hello" came over tcp`)
	assert.Contains(t, out.String(), "did not meet at a unix: address")
}
