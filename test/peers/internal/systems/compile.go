package systems

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spindle-go/spindle/test/peers/internal/host"
	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// toolLimit bounds a compiler, or a program that is asked for its version.
const toolLimit = time.Minute

//go:embed c
var sources embed.FS

// compile builds one of the C programs, or finds it in the user's cache. The
// key covers the sources, the command, and version, which names the library.
func compile(ctx context.Context, compiler, source, version string, libraries ...string) (string, error) {
	flags := slices.Concat([]string{"-O3", "-pthread"}, libraries)
	key := sha256.New()
	fmt.Fprintf(key, "%q %q %q", compiler, flags, version)
	for _, name := range []string{"harness.h", "collectives.h", source} {
		text, err := fs.ReadFile(sources, "c/"+name)
		if err != nil {
			return "", err
		}
		key.Write(text)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "spindle-peers")
	program := filepath.Join(cache, fmt.Sprintf("%s-%.8x", strings.TrimSuffix(source, ".c"), key.Sum(nil)))
	if _, err := os.Stat(program); err == nil {
		return program, nil
	}

	if err := os.MkdirAll(cache, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(cache, "build")
	if err != nil {
		return "", err
	}
	built := filepath.Join(dir, "program")
	if err = os.CopyFS(dir, sources); err == nil {
		_, err = tool(ctx, slices.Concat([]string{compiler, "-o", built, filepath.Join(dir, "c", source)}, flags)...)
	}
	if err == nil {
		err = os.Rename(built, program) // so that another run never sees half a program
	}
	return program, errors.Join(err, os.RemoveAll(dir))
}

func tool(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, toolLimit)
	defer cancel()
	return host.Output(ctx, host.Command{Args: args})
}

// jobLine is what next_job in harness.h reads.
func jobLine(j job.Job, window int) string {
	var ticks, spin int
	if j.Interval > 0 {
		ticks = j.Ticks()
	}
	if j.Spin {
		spin = 1
	}
	return fmt.Sprintf("%s %d %d %d %d %d %d %d", j.Work, j.Size, j.Duration, window, j.Depth, ticks, j.Interval, spin)
}
