package main

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
)

// hostPlugins are those that carry messages between two processes here.
func hostPlugins() []string {
	if runtime.GOOS == "linux" {
		return []string{"shm", "tcp"}
	}
	return []string{"tcp"}
}

func TestAUsageErrorExitsWith2AndSaysWhatIsWrong(t *testing.T) {
	for line, want := range map[string]string{
		"bnech":                              "bench",
		"help nothing":                       `"nothing"`,
		"completion csh":                     `"csh"`,
		"info extra":                         `"extra"`,
		"info --\x1b[2J":                     `--\x1b[2J`,
		"bench --fast":                       "--fast",
		"bench speed":                        `unknown test "speed": want one of latency, rate, bandwidth, put, get, atomic, loan`,
		"bench get --size 8,0":               "get takes 1B to 1GiB",
		"bench loan --size 1G":               "loan takes 0B to 512MiB",
		"bench --plugin udp":                 `unknown plugin "udp": want one of fabric, self, shm, tcp, ucx, verbs, verbs-ud`,
		"bench --plugin=":                    "--plugin is empty",
		"bench --size 8,big":                 `--size "big"`,
		"bench --size -1":                    `--size "-1"`,
		"bench --size 2G":                    "at most 1GiB",
		"bench --size=":                      "--size is empty",
		"bench --duration 5":                 "missing unit",
		"bench --duration 0s":                "more than 0",
		"bench --cpus 0":                     "want two",
		"bench --cpus 0,4096":                "0 to 1023",
		"bench --cpus 0,1 --dial unix:x":     "want one",
		"bench --dial=":                      "--dial is empty",
		"bench --plugin self --dial unix:x":  "one process",
		"pipe --dial 7000":                   "host:port",
		"pipe --dial udp://x":                "udp://",
		"pipe --listen udp://x":              "udp://",
		"pipe --listen 127.0.0.1:x":          "host:port",
		"pipe":                               "--listen or --dial",
		"pipe --listen unix:x --dial unix:x": "not both",
	} {
		stdout, stderr := run(t, exitUsage, line)
		assert.Empty(t, stdout, line)
		assert.Contains(t, stderr, want, line)
		assert.Contains(t, stderr, "--help", line)
	}
}

func TestAFailureExitsWith1AndSaysWhatIsWrong(t *testing.T) {
	absent := "unix:" + t.TempDir() + "/absent"
	for line, want := range map[string]string{
		"SPINDLE_POLL=fast info":         `SPINDLE_POLL="fast"`,
		"SPINDLE_PLUGINS=udp bench":      `unknown plugin "udp"`,
		"SPINDLE_PLUGINS=self bench":     "--plugin",
		"bench --dial " + absent:         absent,
		"pipe --dial " + absent:          absent,
		"pipe --listen " + absent + "/x": absent,
		"bench --listen 0.0.0.0:0":       "--insecure",
	} {
		stdout, stderr := run(t, exitFailure, line)
		assert.Empty(t, stdout, line)
		assert.Contains(t, stderr, want, line)
		assert.NotContains(t, stderr, "--help", line)
	}
}

func TestHelpHasExamples(t *testing.T) {
	for _, line := range []string{"", "--help", "help bench", "bench -h", "pipe --help", "info --help", "keygen --help"} {
		stdout, stderr := run(t, 0, line)
		assert.Contains(t, stdout, "Examples:", line)
		assert.NotContains(t, stdout, peerCommandName, line)
		assert.Empty(t, stderr, line)
	}
}

func TestShellsCompleteTestsAndPlugins(t *testing.T) {
	for line, want := range map[string]string{
		"completion bash":             "__start_spindle",
		"__complete bench la":         "latency",
		"__complete bench --plugin t": "tcp",
	} {
		stdout, _ := run(t, 0, line)
		assert.Contains(t, stdout, want, line)
	}
}
