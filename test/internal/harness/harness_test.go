package harness

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// flawVariable makes TestAFlawedSceneFails play its scenes in place of judging them.
const flawVariable = "HARNESS_FLAWED"

func TestAFlawedSceneFails(t *testing.T) {
	for name, flaw := range map[string]struct {
		peer func(*Side)
		says string
	}{
		"assert":     {func(s *Side) { assert.Fail(s, "a soft failure") }, "a soft failure"},
		"require":    {func(s *Side) { s.Go(func() { require.Fail(s, "a hard failure") }) }, "a hard failure"},
		"panic":      {func(*Side) { panic("a crash") }, "a crash"},
		"early exit": {func(*Side) { os.Exit(0) }, "ended without playing its role"},
		"wrong step": {func(s *Side) { s.Signal("unheard of") }, "out of step"},
		"hang":       {func(s *Side) { s.Await("never") }, "passed its limit"},
		"goroutine":  {func(*Side) { go time.Sleep(time.Hour) }, "unexpected goroutines"},
		"descriptor": {func(*Side) { _, _ = unix.Dup(0) }, "descriptors or mappings"},
	} {
		t.Run(name, func(t *testing.T) {
			if os.Getenv(flawVariable) != "" {
				scene := Scene{Only: []string{"tcp"}}
				if name == "hang" {
					scene.Limit = 500 * time.Millisecond
				}
				scene.Run(t, func(*Side) {}, flaw.peer)
				return
			}
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
			defer cancel()
			binary, err := os.Executable()
			require.NoError(t, err)
			cmd := exec.CommandContext(ctx, binary, childArgs(t.Name())...)
			cmd.Env = append(cleanEnv(), flawVariable+"=1")
			output, err := cmd.CombinedOutput()
			assert.EqualError(t, err, "exit status 1")
			assert.Contains(t, string(output), flaw.says)
		})
	}
}

func TestPeersHaveAProcessOfTheirOwnUnlessThePluginForbids(t *testing.T) {
	Scene{Peers: 2}.Run(t, func(s *Side) {
		for i, p := range s.Peers {
			assert.Equal(s, i, Hear[int](p.Line, "index"))
			assert.Equal(s, s.Plugin.OneNode, Hear[int](p.Line, "pid") == os.Getpid())
		}
	}, func(s *Side) {
		Tell(s.Line, "index", s.Index)
		Tell(s.Line, "pid", os.Getpid())
	})
}

// The descriptor by which the main side waits for a peer closes whenever the peer exits.
func TestADescriptorThatClosesDuringTheListingIsNoLeak(t *testing.T) {
	for range 25 {
		files := make([]*os.File, 200)
		for i := range files {
			var err error
			files[i], err = os.Open(os.DevNull)
			require.NoError(t, err)
		}
		before, err := Descriptors()
		require.NoError(t, err)
		var closing sync.WaitGroup
		closing.Go(func() {
			for _, f := range slices.Backward(files) { // to meet the listing
				f.Close()
			}
		})
		now, err := Descriptors()
		closing.Wait()
		require.NoError(t, err)
		require.Empty(t, Added(before, now))
	}
}

func TestCheckFindsAnyWrongByte(t *testing.T) {
	data := Payload(7, 3*period)
	require.NoError(t, Check(data, 7))
	assert.Error(t, Check(data, 8))
	assert.Error(t, Check(data[1<<20:], 7))
	data[len(data)-1]++
	assert.ErrorContains(t, Check(data, 7), "byte 3145748 ")
}
