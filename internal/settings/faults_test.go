package settings

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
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

func TestTheFaultsEntryNamesTheFileOnlyIfItIsInForce(t *testing.T) {
	unchanged := func(string) (func(plugins.Plugin) plugins.Plugin, error) {
		return func(p plugins.Plugin) plugins.Plugin { return p }, nil
	}
	for file, want := range map[string]string{"rules.txt": "rules.txt", "a\x1bb": `"a\x1bb"`} {
		v := resolved(t, Config{}, "SPINDLE_FAULTS="+file)
		assert.Empty(t, v.Faults.Value)
		assert.Equal(t, FromDefault, v.Faults.Source)
		require.NoError(t, v.injectFaults(environment{faultsVariable: file}, unchanged))
		assert.Equal(t, want, v.Faults.Value)
		assert.Equal(t, FromEnvironment, v.Faults.Source)
	}
}
