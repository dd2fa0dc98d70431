package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

// asProgram makes the test binary run main.
const asProgram = "PRICES_TEST_MAIN=1"

func TestMain(m *testing.M) {
	if env := os.Environ(); len(env) == 1 && env[0] == asProgram {
		main()
		return
	}
	goleak.VerifyTestMain(m)
}

type program struct {
	*exec.Cmd
	t     *testing.T
	lines *bufio.Scanner
}

func start(t *testing.T, args ...string) program {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Env, cmd.Stderr = []string{asProgram}, os.Stderr
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait() // the test has waited already, unless it failed
	})
	return program{cmd, t, bufio.NewScanner(out)}
}

// until returns the lines up to and including the first with that prefix.
func (p program) until(prefix string) (lines []string) {
	for p.lines.Scan() {
		if lines = append(lines, p.lines.Text()); strings.HasPrefix(p.lines.Text(), prefix) {
			return lines
		}
	}
	require.FailNow(p.t, "no line begins with "+prefix, "%q", lines)
	return nil
}

func (p program) terminate() {
	require.NoError(p.t, p.Process.Signal(syscall.SIGTERM))
	require.NoError(p.t, p.Wait())
}

// symbols checks that each symbol's quotes follow each other, and lists the symbols.
func symbols(t *testing.T, lines []string) (list []string) {
	latest := map[string]int{}
	for _, line := range lines {
		var age, symbol string
		var seq int
		_, err := fmt.Sscanf(line, "%s %s #%d", &age, &symbol, &seq)
		require.NoError(t, err, line)
		if before, known := latest[symbol]; known {
			require.Equal(t, before+1, seq, line)
		} else {
			list = append(list, symbol)
		}
		latest[symbol] = seq
	}
	return list
}

func TestWatchersFollowTheirSymbolsAcrossACrashOfThePublisher(t *testing.T) {
	dir, err := os.MkdirTemp("", "prices") // TempDir's name is too long for a socket
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	addr := "unix:" + filepath.Join(dir, "feed")

	early := start(t, "watch", addr, "fx.>")
	publisher := start(t, "publish", addr)
	publisher.until("publishing at " + addr)
	late := start(t, "watch", addr, "*.*.USD")
	assert.Equal(t, []string{"last peg.AED.USD #1 0.2723"}, late.until("last peg"))

	var fx, usd []string
	for range 5 {
		fx = append(fx, early.until("live fx.EUR.CHF")...)
		usd = append(usd, late.until("live metal.XAU.USD")...)
	}
	assert.ElementsMatch(t, []string{"fx.EUR.USD", "fx.EUR.CHF"}, symbols(t, fx))
	assert.ElementsMatch(t, []string{"fx.EUR.USD", "metal.XAU.USD"}, symbols(t, usd))

	require.NoError(t, publisher.Process.Kill())
	require.Error(t, publisher.Wait())
	publisher = start(t, "publish", addr)
	for _, watcher := range []program{early, late} {
		watcher.until("prices are stale: pubsub: break in the subscription: spindle: peer lost")
		watcher.until("live fx.EUR.USD")
	}

	early.terminate()
	publisher.terminate()
	late.until("prices are stale: pubsub: break in the subscription: the publisher has closed")
	late.terminate()
}
