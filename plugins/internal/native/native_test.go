//go:build cgo && linux && (amd64 || arm64)

package native

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const greedy = `
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
static void leave(int s) { _exit(s); }
__attribute__((constructor)) static void start(void) {
	if (!getenv("NATIVE_TEST_DEFAULT")) _exit(3);
	signal(SIGSEGV, leave);
}
int answer;
`

func TestAConstructorSeesDefaultsAndKeepsNoSignal(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "libgreedy.so")
	cc := exec.Command("cc", "-shared", "-fPIC", "-o", path, "-xc", "-")
	cc.Stdin = strings.NewReader(greedy)
	out, err := cc.CombinedOutput()
	require.NoError(t, err, "%s", out)

	assert.ErrorContains(t, Find("libgreedy.so"), "not installed")
	t.Setenv("LD_LIBRARY_PATH", folder)
	assert.NoError(t, Find("libgreedy.so"))

	SetDefault("NATIVE_TEST_DEFAULT", "1")
	assert.Empty(t, os.Getenv("NATIVE_TEST_DEFAULT"))
	library, err := Load(path)
	require.NoError(t, err)
	var nowhere *int
	assert.Panics(t, func() { t.Log(*nowhere) })

	address, err := library.Symbol("answer")
	require.NoError(t, err)
	assert.NotZero(t, address)
	_, err = library.Symbol("question")
	assert.ErrorContains(t, err, "no symbol question")
	_, err = Load(path + ".9")
	assert.ErrorContains(t, err, "No such file")
}

func TestGuardPutsBackTheThreadsProcessors(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, one, after unix.CPUSet
	require.NoError(t, unix.SchedGetaffinity(0, &before))
	for cpu := 0; one.Count() == 0; cpu++ {
		if before.IsSet(cpu) {
			one.Set(cpu)
		}
	}
	Guard(func() { require.NoError(t, unix.SchedSetaffinity(0, &one)) })
	require.NoError(t, unix.SchedGetaffinity(0, &after))
	assert.Equal(t, before, after)
}
