package verbs

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins"
)

// The limit does not bind root, and cannot be raised again, so the test runs in
// a process of its own, as an ordinary user.
func TestALowMemlockLimitIsExplained(t *testing.T) {
	needDevice(t)
	const child, nobody = "VERBS_TEST_MEMLOCK", 65534
	if os.Getenv(child) == "" {
		cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
		cmd.Env = append(os.Environ(), child+"=1")
		if os.Geteuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return
	}
	limit := func(bytes uint64) {
		require.NoError(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: bytes, Max: 2 << 20}))
	}
	limit(64 << 10)
	_, err := plugin{}.Open(plugins.Env{Logger: zerolog.Nop()})
	require.ErrorContains(t, err, "the memlock limit is 64 KiB: raise it with ulimit -l")

	limit(2 << 20)
	a, b := startedLinks(t, plugin{})
	var log bytes.Buffer
	a.transport.log = zerolog.New(&log)
	for range 2 {
		_, err = a.Register(make([]byte, 2<<20), plugins.MayRead)
		require.ErrorContains(t, err, "ulimit -l")
	}
	require.Equal(t, 1, strings.Count(log.String(), "ulimit -l"), "it is logged once")

	// Operations that do not fit together wait for each other.
	const size = 512 << 10
	read := plugins.Operation{Kind: plugins.Read, Token: tokenOf(t, b, make([]byte, size), plugins.MayRead).encode(), Local: make([]byte, size)}
	var posted uint64
	for err = a.Post(read); err == nil; err = a.Post(read) {
		posted++
	}
	require.ErrorIs(t, err, plugins.ErrBusy)
	require.Less(t, posted, uint64(4))
	sleepUntil(t, a, func() bool { return a.Completed() == posted })

	// What the operations pinned is free again, and a link takes little.
	var links []*link
	for range 64 {
		l, failed := a.transport.newLink()
		if err = failed; err != nil {
			break
		}
		links = append(links, l)
	}
	require.ErrorContains(t, err, "ulimit -l")
	require.GreaterOrEqual(t, len(links), 4)
	err = nil
	for _, l := range links {
		err = errors.Join(err, l.release())
	}
	require.NoError(t, err)
}
