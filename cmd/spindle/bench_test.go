package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBenchAloneTabulatesTheMessageTestsOnEveryPlugin(t *testing.T) {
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

func TestBenchMeasuresWindowsAndLoansOnEveryPlugin(t *testing.T) {
	for _, plugin := range append(hostPlugins(), "self") {
		stdout, _ := run(t, 0, "bench put get atomic loan --json --duration 2ms --size 1,13,1M --plugin "+plugin)
		var got []string
		for _, r := range objects(t, stdout) {
			got = append(got, fmt.Sprintf("%s %.0f", r["test"], r["size"]))
			assert.Equal(t, plugin, r["plugin"])
			for _, key := range []string{"messages", "mean_ns", "p50_ns"} {
				assert.Positive(t, r[key], key)
			}
			assert.LessOrEqual(t, r["p50_ns"], r["p99_ns"])
			switch r["test"] {
			case "get":
				assert.Positive(t, r["bytes_per_s"])
				assert.Positive(t, r["batch"])
				fallthrough
			case "put":
				assert.Equal(t, plugin == "shm", r["direct"])
			case "atomic":
				assert.Positive(t, r["msgs_per_s"])
			default:
				assert.Equal(t, plugin == "shm" && r["size"] == float64(1<<20), r["shared"])
				assert.Contains(t, r["payload"], "untouched")
			}
		}
		assert.Equal(t, "put 1,put 13,put 1048576,get 1,get 13,get 1048576,atomic 8,loan 1,loan 13,loan 1048576", strings.Join(got, ","))
	}
}

func TestBenchSaysThatALoanLeavesThePayloadUntouched(t *testing.T) {
	stdout, _ := run(t, 0, "bench loan --duration 2ms")
	assert.Regexp(t, `(?s)^loan .*payload is left untouched.* tcp +8B .* tcp +4MiB .* copied\n$`, stdout)
	stdout, _ = run(t, 0, "bench --help")
	assert.Regexp(t, `leaves the payload\s+untouched`, stdout)
}

func TestWatchingAWindowDoesNotStarveItsWriter(t *testing.T) {
	plugins := append(hostPlugins(), "self")
	stdout, _ := run(t, 0, "GOMAXPROCS=1 bench put --size 8 --duration 2ms --json --plugin "+strings.Join(plugins, ","))
	assert.Len(t, objects(t, stdout), len(plugins))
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

	stdout, _ := run(t, 0, dial+" put get atomic loan --duration 2ms --plugin tcp")
	assert.Len(t, objects(t, stdout), 5)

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
