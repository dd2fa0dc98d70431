package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newKey(t *testing.T) string {
	stdout, stderr := run(t, 0, "keygen")
	require.Regexp(t, `^[0-9a-f]{64}\n$`, stdout)
	require.Empty(t, stderr)
	return strings.TrimSpace(stdout)
}

func TestAPipeAdmitsOnlyTheHolderOfItsKey(t *testing.T) {
	key, other := newKey(t), newKey(t)
	listener := command(t, "SPINDLE_KEY="+key+" pipe --listen 127.0.0.1:0").start()
	dial := " pipe --plugin tcp --dial " + listener.address()
	for _, wrong := range []string{"", other} {
		_, stderr := run(t, exitFailure, "SPINDLE_KEY="+wrong+dial)
		assert.Contains(t, stderr, "SPINDLE_KEY")
		assert.NotContains(t, stderr, other)
	}
	dialler := command(t, "SPINDLE_KEY="+key+dial)
	dialler.Stdin = strings.NewReader("for your eyes")
	assert.Empty(t, dialler.start().exits(0))
	assert.NotContains(t, listener.exits(0), key)
	assert.Equal(t, "for your eyes", listener.stdout.String())
}

func TestNoCommandShowsTheKey(t *testing.T) {
	key := newKey(t)
	for _, line := range []string{"info", "info --json", "bench latency --size 8 --duration 10ms"} {
		stdout, stderr := run(t, 0, "SPINDLE_LOG_LEVEL=debug SPINDLE_KEY="+key+" "+line)
		assert.NotEmpty(t, stdout, line)
		assert.NotContains(t, stdout+stderr, key, line)
	}
	_, stderr := run(t, exitFailure, "SPINDLE_KEY=too-short info")
	assert.NotContains(t, stderr, "too-short")
	_, stderr = run(t, 0, "SPINDLE_KYE="+key+" info")
	assert.NotContains(t, stderr, key)
}
