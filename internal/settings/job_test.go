package settings

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJobVariablesDrawAWarningOnlyIfMisspelt(t *testing.T) {
	v := resolved(t, Config{}, "SPINDLE_JOB_RANK=1", "SPINDLE_JOB_SIZE=2", "SPINDLE_JOB_ROOT=a:1", "SPINDLE_JOB_TIMOUT=1s")
	require.Len(t, v.Warnings, 1)
	assert.Contains(t, v.Warnings[0], "the nearest is SPINDLE_JOB_TIMEOUT")
}
