package main

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// writeWhole is os.WriteFile for a file that a script waits for: it never appears
// empty or in part. What cannot be replaced is written in place: a pipe, a link, a
// device, or a file in a folder that is not ours.
func writeWhole(path string, data []byte) error {
	old, err := os.Lstat(path)
	if (errors.Is(err, fs.ErrNotExist) || err == nil && old.Mode().IsRegular()) && replace(path, data, old) == nil {
		return nil
	}
	return os.WriteFile(path, data, 0o666)
}

// replace keeps the permissions of old, if there is one.
func replace(path string, data []byte, old fs.FileInfo) error {
	dir, _ := filepath.Split(path)
	draft := dir + ".spindle-" + rand.Text()
	err := os.WriteFile(draft, data, 0o666)
	if err == nil && old != nil {
		err = os.Chmod(draft, old.Mode().Perm())
	}
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft) // it may not have been made
	}
	return err
}
