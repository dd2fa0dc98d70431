package fabric

import (
	"bufio"
	"context"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/internal/bridge"
	"github.com/spindle-go/spindle/plugins/plugintest"
)

const childVariable = "FABRIC_TEST_CHILD"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// child returns the command that runs this test again, with value in childVariable.
func child(t *testing.T, value string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childVariable+"="+value)
	return cmd
}

func TestTheLibraryLeavesTheProcessAsItWas(t *testing.T) {
	needLibrary(t)
	if os.Getenv(childVariable) == "" {
		out, err := child(t, "1").CombinedOutput()
		require.NoError(t, err, "%s", out)
		return
	}
	environment, signals := os.Environ(), make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGTERM, unix.SIGINT)
	for _, v := range []variant{variants["shm"], variants["tcp"], variants["udp"], {}} {
		a, b := plugintest.Pair(t, v, plugintest.Options{})
		require.NoError(t, a.Close())
		require.NoError(t, b.Close())
	}
	assert.Equal(t, environment, os.Environ())
	var nowhere *int
	assert.Panics(t, func() { t.Log(*nowhere) })
	for _, s := range []unix.Signal{unix.SIGTERM, unix.SIGINT} {
		require.NoError(t, unix.Kill(os.Getpid(), s))
		assert.Equal(t, s, <-signals)
	}
}

func sharedEndpoint(t *testing.T) *endpoint {
	opened, err := variants["shm"].Open(plugins.Env{})
	require.NoError(t, err)
	e, err := newEndpoint(opened.(*transport).far, 0)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, e.Close())
		assert.NoError(t, opened.Close())
	})
	return e
}

// greet sends a packet, and waits for one.
func greet(t *testing.T, e *endpoint) {
	sent, heard := false, false
	for deadline := time.Now().Add(30 * time.Second); !sent || !heard; runtime.Gosched() {
		require.True(t, time.Now().Before(deadline), "no packet came")
		sent = sent || e.Send([]byte("hello"), nil) == plugins.Sent
		event, err := e.Poll()
		require.NoError(t, err)
		heard = heard || event.Kind == bridge.Packet
	}
}

func TestAPeerKilledWithALockLeavesNoFileAndNoHang(t *testing.T) {
	needLibrary(t)
	e := sharedEndpoint(t)
	ours, _ := e.Address()
	meet := func(text string) {
		theirs, err := hex.DecodeString(text)
		require.NoError(t, err)
		require.NoError(t, e.Connect(theirs))
	}
	if text := os.Getenv(childVariable); text != "" {
		meet(text)
		fmt.Printf("%x\n", ours)
		_, _ = fmt.Scanln()
		greet(t, e)
		if w := e.segment.watchdog; w != nil {
			held := map[string]byte{"arm64": 1}[runtime.GOARCH]
			_, err := w.files[0].WriteAt([]byte{held, 0, 0, 0}, lockOffset)
			require.NoError(t, err)
		}
		fmt.Println("ready")
		_, _ = fmt.Scanln()
		return
	}

	cmd := child(t, hex.EncodeToString(ours))
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	defer func() { _ = cmd.Wait() }()
	defer in.Close()
	lines := bufio.NewScanner(out)
	require.True(t, lines.Scan())
	meet(lines.Text())
	theirs, _ := hex.DecodeString(lines.Text())
	fmt.Fprintln(in)
	greet(t, e)
	require.True(t, lines.Scan())
	require.Equal(t, "ready", lines.Text())
	require.NoError(t, cmd.Process.Kill())

	name, _ := e.address.Peer(theirs)
	assert.NoFileExists(t, segmentFolder+unix.ByteSliceToString(name[len(segmentScheme):]))
	assert.NoFileExists(t, segmentFolder+e.segment.name)
	e.Send([]byte("to the dead"), nil)
	if _, err := e.Poll(); e.segment.watchdog != nil {
		assert.ErrorIs(t, err, errForced)
	}
}
