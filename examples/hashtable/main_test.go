package main

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle"
)

// asProgram makes the test binary, and so its children, run main.
const asProgram = "HASHTABLE_TEST_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	goleak.VerifyTestMain(m)
}

func TestClientProcessesNeverSeeATornValue(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	for _, plugin := range []string{"shm", "tcp"} {
		t.Run(plugin, func(t *testing.T) {
			if plugin == "shm" && runtime.GOOS != "linux" {
				t.Skip("shm needs Linux")
			}
			var stderr bytes.Buffer
			cmd := exec.CommandContext(t.Context(), self) // the program bounds its own time
			cmd.Env = []string{asProgram + "=1", "SPINDLE_PLUGINS=" + plugin, "GORACE=atexit_sleep_ms=0"}
			cmd.Stderr = &stderr
			out, err := cmd.Output()
			require.NoError(t, err, "%s%s", out, &stderr)
			assert.Empty(t, stderr.String())
			assert.Regexp(t, `^(\d{3,} lookups over `+plugin+`: every value was whole, .*\n){2}$`, string(out))
		})
	}
}

func TestNoMixtureOfTwoSlotsPassesForWhole(t *testing.T) {
	slots := []slot{newSlot("", ""), newSlot("warp", valueOf("warp", 9)), newSlot("warp", valueOf("warp", 10)), newSlot("weft", "")}
	for _, before := range slots {
		for _, after := range slots {
			for from := range slotSize {
				for to := from; to <= slotSize; to++ {
					mixed := before
					copy(mixed[from:to], after[from:to])
					if _, _, whole := mixed.entry(); whole != (mixed == before || mixed == after) {
						require.FailNow(t, "misjudged", "%q", mixed)
					}
				}
			}
		}
	}
}

// oneBucket returns both sides of the smallest table.
func oneBucket(t *testing.T) (context.Context, table, *reader) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	node, err := spindle.Open(spindle.Config{IgnoreEnv: true})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, node.Close()) })
	tab, err := newTable(node, 1)
	require.NoError(t, err)
	listener, err := node.Listen("127.0.0.1:0")
	require.NoError(t, err)
	conn, err := node.Dial(ctx, listener.Addr())
	require.NoError(t, err)
	r, err := newReader(ctx, conn, tab.window.Key())
	require.NoError(t, err)
	return ctx, tab, r
}

func TestAHalfWrittenEntryIsNeitherReturnedNorMissing(t *testing.T) {
	ctx, tab, r := oneBucket(t)
	require.NoError(t, tab.set("warp", "old"))
	require.NoError(t, tab.set("weft", "whole"))
	s, _ := tab.find("warp")
	s[entryAt+len("warp")] = 'n'

	value, _, err := r.lookup(ctx, "weft")
	require.NoError(t, err)
	assert.Equal(t, "whole", value)

	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	_, _, err = r.lookup(brief, "warp")
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestAFullBucketRefusesAKeyUntilAnotherIsDeleted(t *testing.T) {
	ctx, tab, r := oneBucket(t)
	for i := range bucketSlots {
		require.NoError(t, tab.set(strconv.Itoa(i), "first"))
	}
	require.NoError(t, tab.set("0", "second"))
	assert.ErrorContains(t, tab.set("late", "third"), "full")
	assert.ErrorContains(t, tab.set("0", strings.Repeat("x", maxEntry)), "at most")
	tab.delete("1")
	require.NoError(t, tab.set("late", "third"))

	for key, want := range map[string]string{"0": "second", "1": "", "2": "first", "late": "third", "": ""} {
		value, found, err := r.lookup(ctx, key)
		require.NoError(t, err)
		assert.Equal(t, want, value, key)
		assert.Equal(t, want != "", found, key)
	}
}
