package settings

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFaultsWithoutTheImportAreAWarningThatNamesIt(t *testing.T) {
	v := resolved(t, Config{}, "SPINDLE_FAULTS=rules.txt")
	require.Len(t, v.Warnings, 1)
	assert.Regexp(t, `^SPINDLE_FAULTS has no effect: .*import _ ".*/plugins/fault"`, v.Warnings[0])
}

func TestAMisspeltFaultsVariableIsPointedToTheRightOne(t *testing.T) {
	v := resolved(t, Config{}, "SPINDLE_FAULT=rules.txt")
	require.Len(t, v.Warnings, 1)
	assert.Contains(t, v.Warnings[0], "the nearest is SPINDLE_FAULTS")
}
