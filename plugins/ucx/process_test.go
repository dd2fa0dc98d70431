//go:build cgo && linux && (amd64 || arm64)

package ucx

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/plugintest"
)

const childVariable = "TEST_UCX_CHILD"

// fresh runs f in a process that has not loaded UCX, and that has to print nothing
// of its own.
func fresh(t *testing.T, f func()) {
	if os.Getenv(childVariable) != "" {
		f()
		return
	}
	needLibrary(t)
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=2m")
	child.Env = append(os.Environ(), childVariable+"=1")
	out, err := child.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.NotContains(t, string(out), "UCX ")
}

func connect(t *testing.T, v variant) {
	a, b := plugintest.Pair(t, v, plugintest.Options{})
	t.Cleanup(func() {
		assert.NoError(t, a.Close())
		assert.NoError(t, b.Close())
	})
}

func readFile(t *testing.T, name string) string {
	b, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(b)
}

func TestTheRuntimeKeepsItsSignalsAndVariables(t *testing.T) {
	fresh(t, func() {
		wanted := []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP}
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, wanted...)
		defer signal.Stop(signals)
		variables := os.Environ()
		connect(t, sharedMemory)
		connect(t, overTCP)

		assert.Equal(t, variables, os.Environ())
		func() {
			defer func() { assert.Implements(t, (*runtime.Error)(nil), recover()) }()
			var nowhere *endpoint
			t.Log(nowhere.Sending())
		}()
		for _, s := range wanted {
			require.NoError(t, syscall.Kill(os.Getpid(), s.(syscall.Signal)))
			select {
			case got := <-signals:
				assert.Equal(t, s, got)
			case <-time.After(patience):
				t.Fatalf("%v did not reach os/signal", s)
			}
		}
	})
}

func TestOpenWithoutOptionsLoadsNothing(t *testing.T) {
	if _, cards := rdmaDevices(rdmaClass); cards != nil {
		t.Skip("this host has a card, which Open looks at")
	}
	fresh(t, func() {
		opened, err := Plugin().Open(plugins.Env{})
		if err != nil { // the UCX under test is not the system's
			require.ErrorContains(t, err, "install UCX")
			return
		}
		assert.NotContains(t, readFile(t, "/proc/self/maps"), "libuc")
		assert.NoError(t, opened.Close())
	})
}

func TestAPeerOnThisHostGetsLoopbackOnly(t *testing.T) {
	needLibrary(t)
	t.Setenv("UCX_NET_DEVICES", "")
	opened, err := variant{options: map[string]string{"transports": "sm"}}.open()
	require.NoError(t, err)
	defer func() { assert.NoError(t, opened.Close()) }()
	tr := opened.(*transport)
	assert.Equal(t, loopback, tr.devicesFor(true))
	assert.Empty(t, tr.devicesFor(false))
}

// A process that is killed cannot remove anything.
func TestSharedMemoryHasNoNameOnceConnected(t *testing.T) {
	needLibrary(t)
	connect(t, sharedMemory)
	const removed = 0o1000
	for line := range strings.Lines(readFile(t, "/proc/sysvipc/shm")) {
		if fields := strings.Fields(line); fields[4] == fmt.Sprint(os.Getpid()) {
			mode, err := strconv.ParseUint(fields[2], 8, 32)
			require.NoError(t, err)
			assert.NotZero(t, mode&removed, line)
		}
	}
	files := slices.DeleteFunc(slices.Collect(strings.Lines(readFile(t, "/proc/self/maps"))), func(line string) bool {
		return !strings.HasPrefix(filepath.Base(line), "ucx_shm")
	})
	require.NotEmpty(t, files)
	for _, line := range files {
		assert.Contains(t, line, "(deleted)")
	}
}
