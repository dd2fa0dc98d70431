//go:build cgo && linux && (amd64 || arm64)

package native

import (
	"debug/elf"
	"encoding/binary"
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

func TestFindTakesOnlyALibraryOfThisArchitecture(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("LD_LIBRARY_PATH", folder)
	path := filepath.Join(folder, "libsome.so")
	write := func(class elf.Class, machine elf.Machine) {
		head := elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(class), byte(elf.ELFDATA2LSB)}, Machine: uint16(machine)}
		b, err := binary.Append(nil, binary.LittleEndian, head)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, b, 0o600))
	}
	ours, other := elf.EM_X86_64, elf.EM_AARCH64
	if runtime.GOARCH == "arm64" {
		ours, other = other, ours
	}
	write(elf.ELFCLASS64, other)
	assert.ErrorContains(t, Find("libsome.so"), "not installed for "+runtime.GOARCH)
	write(elf.ELFCLASS32, ours)
	assert.Error(t, Find("libsome.so"))
	write(elf.ELFCLASS64, ours)
	assert.NoError(t, Find("libsome.so"))
	assert.NoError(t, Find(path))
	require.NoError(t, os.Truncate(path, 0))
	assert.Error(t, Find("libsome.so"))

	cache := []byte("\x00libsome.so\x00/a/libsome.so\x00/a/libsome.so.2\x00/b/libsome.so\x00")
	assert.Equal(t, []string{"/a/libsome.so", "/b/libsome.so"}, cachedPaths(cache, "libsome.so"))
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
