package main

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnIDFileIsReplacedWholeAndALinkIsFollowed(t *testing.T) {
	dir := t.TempDir()
	file, link := filepath.Join(dir, "id"), filepath.Join(dir, "link")
	holds := func(want string) {
		t.Helper()
		got, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
	require.NoError(t, writeWhole(file, []byte("first")))
	require.NoError(t, os.Chmod(file, 0o600))
	reader, err := os.Open(file)
	require.NoError(t, err)
	defer reader.Close()

	require.NoError(t, writeWhole(file, []byte("second")))
	holds("second")
	before, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Equal(t, "first", string(before), "a reader's file is not changed under it")
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())

	require.NoError(t, os.Symlink(file, link))
	require.NoError(t, writeWhole(link, []byte("third")))
	holds("third")
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, entries, 2, "no draft is left")
}
