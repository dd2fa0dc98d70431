// Package fakecuda compiles an imitation of libcuda.so.1 over host memory, for tests
// of the binding, and of whole programs, without a GPU. It has two devices, keeps the
// rules that NVIDIA documents, and aborts its process at what they leave undefined.
package fakecuda

import (
	"bytes"
	"cmp"
	_ "embed" // the source
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

//go:embed testdata/libcuda.c
var source []byte

// Name is the library's file.
const Name = "libcuda.so.1"

// Build returns a directory that holds the library, for LD_LIBRARY_PATH. It skips
// the test where there is no cgo to load it with. If CUDA_HOME has include/cuda.h,
// the compiler takes the constants from there, and holds each function to it.
func Build(t testing.TB) (dir string) {
	t.Helper()
	env, err := exec.Command("go", "env", "CGO_ENABLED", "CC").Output()
	require.NoError(t, err)
	words := strings.Fields(string(env))
	if runtime.GOOS != "linux" || len(words) < 2 || words[0] != "1" {
		t.Skip("the imitation of libcuda needs Linux, cgo and a C compiler")
	}
	dir = t.TempDir()
	args := append([]string{"-shared", "-fPIC", "-pthread", "-o", filepath.Join(dir, Name)}, words[2:]...)
	header := filepath.Join(cmp.Or(os.Getenv("CUDA_HOME"), "/usr/local/cuda"), "include", "cuda.h")
	if _, err := os.Stat(header); err == nil {
		args = append(args, "-D_GNU_SOURCE", "-include", header)
	}
	cc := exec.Command(words[1], append(args, "-x", "c", "-")...)
	cc.Stdin = bytes.NewReader(source)
	out, err := cc.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return dir
}
