package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/test/peers/internal/systems"
)

func TestFlagsSelectCasesSystemsAndSizes(t *testing.T) {
	t.Setenv("PEERS_UCX", "a:b")
	o, err := parseOptions(strings.Fields("-case ^match/ -peers spindle,ucx,mpich -sizes 8,1M -ucx c"), io.Discard)
	require.NoError(t, err)
	assert.Len(t, o.cases, 2)
	assert.Equal(t, []systems.Family{systems.Spindle, systems.MPICH}, o.wanted())
	assert.Equal(t, []int{8, 1 << 20}, o.sizes)
	assert.Equal(t, []string{"a", "b", "c"}, o.ucx)
}

func TestABadFlagIsAnErrorThatNamesTheCause(t *testing.T) {
	for args, want := range map[string]string{
		"-case nothing":         "matches no case",
		"-case (":               "missing closing )",
		"-peers pigeon":         `"pigeon" is not one of`,
		"-sizes 8,big":          `size "big"`,
		"-cpus 1":               "two different CPUs",
		"-cpus 1,1":             "two different CPUs",
		"-rounds 0":             "-rounds",
		"-duration 0s":          "-duration",
		"-case idle -peers ucx": "takes part",
		"shm":                   "unexpected argument",
	} {
		_, err := parseOptions(strings.Fields(args), io.Discard)
		assert.ErrorContains(t, err, want, args)
	}
}
