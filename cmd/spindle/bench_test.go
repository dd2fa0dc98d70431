package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBenchAloneTabulatesEveryTestOnEveryPlugin(t *testing.T) {
	stdout, stderr := run(t, 0, "SPINDLE_TYPO=1 bench --duration 5ms")
	tables := strings.Split(stdout, "\n\n")
	require.Len(t, tables, 3, stdout)
	for _, plugin := range hostPlugins() {
		assert.Regexp(t, `(?s)^latency.* `+plugin+` +8B( +[\d.]+ [nµm]?s){4}\n`, tables[0])
		assert.Regexp(t, `(?s)^rate.* `+plugin+` +8B +[\d.]+ .*msg/s`, tables[1])
		assert.Regexp(t, `(?s)^bandwidth.* `+plugin+` +1MiB +[\d.]+ .?B/s`, tables[2])
	}
	assert.Regexp(t, `\[1/\d+\] \w+ latency`, stderr)
	assert.Equal(t, 1, strings.Count(stderr, "SPINDLE_TYPO"), stderr)
}

func TestBenchPrintsAnObjectForEachTestAndSize(t *testing.T) {
	for _, plugin := range append(hostPlugins(), "self") {
		stdout, _ := run(t, 0, "bench --json --duration 2ms --size 0,1,9,1M --plugin "+plugin)
		var got, want []string
		for _, test := range []string{"latency", "rate", "bandwidth"} {
			for _, size := range []int{0, 1, 9, 1 << 20} {
				want = append(want, fmt.Sprintf("%s %s %d", test, plugin, size))
			}
		}
		for _, r := range objects(t, stdout) {
			got = append(got, fmt.Sprintf("%s %s %.0f", r["test"], r["plugin"], r["size"]))
			assert.Positive(t, r["messages"])
			switch r["test"] {
			case "latency":
				assert.Positive(t, r["mean_ns"])
				assert.Positive(t, r["p50_ns"])
				assert.LessOrEqual(t, r["p50_ns"], r["p99_ns"])
				assert.LessOrEqual(t, r["p99_ns"], r["p999_ns"])
			case "rate":
				assert.Positive(t, r["msgs_per_s"])
			default:
				assert.Contains(t, r, "bytes_per_s")
				assert.Equal(t, r["size"] == 0.0, r["bytes_per_s"] == 0.0)
			}
		}
		assert.Equal(t, want, got)
	}
}

func TestBenchSkipsAPluginThatTheEnvironmentForbids(t *testing.T) {
	stdout, stderr := run(t, 0, "GOMAXPROCS=1 SPINDLE_PLUGINS=tcp bench rate --size 8 --duration 2ms --json")
	results := objects(t, stdout)
	require.Len(t, results, 1)
	assert.Equal(t, "tcp", results[0]["plugin"])
	assert.Contains(t, stderr, "skipping shm")
}

func TestBenchLeavesNoPeerBehind(t *testing.T) {
	for signal, status := range map[os.Signal]int{os.Kill: killed, os.Interrupt: exitFailure} {
		p := command(t, "bench latency --duration 1h").start()
		p.await("[1/")
		require.NoError(t, p.Process.Signal(signal))
		stderr := p.exits(status)
		assert.Equal(t, signal == os.Interrupt, strings.Contains(stderr, "interrupted"), stderr)
	}
}

func TestABenchListenerServesDiallersUntilInterrupted(t *testing.T) {
	listener := command(t, "bench --listen 127.0.0.1:0").start()
	dial := "bench latency --size 8 --json --dial " + listener.address()

	doomed := command(t, dial+" --duration 20ms --size 8"+strings.Repeat(",8", 10_000)).start()
	doomed.await("[2/") // so the listener has accepted it
	require.NoError(t, doomed.Process.Kill())
	doomed.exits(killed)
	assert.Contains(t, listener.await("dialler "), "peer lost")

	for flags, plugin := range map[string]string{"": hostPlugins()[0], "--plugin tcp": "tcp"} {
		stdout, _ := run(t, 0, dial+" --duration 2ms "+flags)
		results := objects(t, stdout)
		require.Len(t, results, 1)
		assert.Equal(t, plugin, results[0]["plugin"])
	}

	cutShort := command(t, dial+" --duration 1h").start()
	cutShort.await("[1/")
	require.NoError(t, listener.Process.Signal(os.Interrupt))
	listener.exits(0)
	assert.Empty(t, listener.stdout.String())
	cutShort.exits(exitFailure)
}

func TestBenchAndPipeRefuseEachOther(t *testing.T) {
	bench := command(t, "bench --listen 127.0.0.1:0").start()
	_, stderr := run(t, exitFailure, "pipe --dial "+bench.address())
	assert.Contains(t, stderr, "is not 'spindle pipe --listen'")

	pipe := command(t, "pipe --listen 127.0.0.1:0").start()
	_, stderr = run(t, exitFailure, "bench --dial "+pipe.address())
	assert.Contains(t, stderr, "is not 'spindle bench'")
	assert.Contains(t, pipe.exits(exitFailure), "is not 'spindle pipe --dial'")
	assert.Empty(t, pipe.stdout.String())
}
