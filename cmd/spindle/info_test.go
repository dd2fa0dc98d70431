package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/device/fakecuda"
)

func TestInfoShowsPluginsAndSettingsWithTheirSources(t *testing.T) {
	stdout, stderr := run(t, 0, "SPINDLE_PLUGINS=tcp SPINDLE_CONN_BUDGET=1m SPINDLE_POL=spin info")
	assert.Regexp(t, `(?m)^tcp .* usable `, stdout)
	assert.Regexp(t, `(?m)^shm .* unusable  +\S`, stdout)
	assert.Regexp(t, `(?m)^PLUGIN .* STATUS {4}SUMMARY$`, stdout, "no reason widens the table")
	assert.Contains(t, stdout, "\nshm is unusable: not listed in SPINDLE_PLUGINS\n")
	assert.Regexp(t, `(?m)^SPINDLE_CONN_BUDGET +1MiB +environment `, stdout)
	assert.Regexp(t, `(?m)^SPINDLE_POLL +adaptive +default `, stdout)
	assert.Regexp(t, `SPINDLE_POL\b.*SPINDLE_POLL`, stderr)
}

func TestInfoPrintsOneObjectPerLine(t *testing.T) {
	stdout, stderr := run(t, 0, "SPINDLE_PLUGINS=tcp info --json")
	assert.Empty(t, stderr)
	byName := make(map[any]map[string]any)
	for _, object := range objects(t, stdout) {
		byName[object["name"]], byName[object["variable"]] = object, object
	}
	assert.Subset(t, byName["tcp"], map[string]any{"kind": "plugin", "usable": true})
	assert.Subset(t, byName["shm"], map[string]any{"usable": false, "reason": "not listed in SPINDLE_PLUGINS"})
	assert.Subset(t, byName["SPINDLE_PLUGINS"], map[string]any{"kind": "setting", "field": "Plugins", "value": "tcp", "source": "environment"})
}

func TestAnUnusablePluginIsExplainedByInfoAndByBench(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent.so")
	for name, variable := range map[string]string{
		"verbs": "SPINDLE_VERBS_DEVICE=absent0", "ucx": "SPINDLE_UCX_LIBRARY=" + absent, "fabric": "SPINDLE_FABRIC_LIBRARY=" + absent,
	} {
		plugin := infoOn(t, name, variable)
		assert.Equal(t, false, plugin["usable"], name)
		require.NotEmpty(t, plugin["reason"], name)

		_, stderr := run(t, exitFailure, variable+" bench --plugin "+name)
		assert.Contains(t, stderr, plugin["reason"])
	}
}

func TestInfoListsThePluginsOfLibrariesWhetherOrNotThoseAreInstalled(t *testing.T) {
	for _, name := range []string{"ucx", "fabric"} {
		plugin := infoOn(t, name, "")
		assert.Equal(t, plugin["reason"] == nil, plugin["usable"], "%s is usable, or says why not", name)
	}
}

func TestInfoCountsGPUsWithoutAContext(t *testing.T) {
	driver := "SPINDLE_PLUGINS=tcp LD_LIBRARY_PATH=" + fakecuda.Build(t)
	noContext := driver + " FAKECUDA_FAIL=cuDevicePrimaryCtxRetain:2"
	assert.Equal(t, map[string]any{"kind": "driver", "name": "cuda", "usable": true, "devices": 2.0}, infoOn(t, "cuda", noContext))
	stdout, _ := run(t, 0, noContext+" info")
	assert.Contains(t, stdout, "\nCUDA is usable; GPUs: 2\n")

	broken := driver + " FAKECUDA_FAIL=cuDeviceGetCount:100"
	object := infoOn(t, "cuda", broken)
	assert.Equal(t, false, object["usable"])
	require.NotEmpty(t, object["reason"])
	stdout, _ = run(t, 0, broken+" info")
	assert.Contains(t, stdout, fmt.Sprintf("\nCUDA is unusable: %s\n", object["reason"]))
}

func infoOn(t *testing.T, plugin, variables string) map[string]any {
	t.Helper()
	stdout, _ := run(t, 0, variables+" info --json")
	all := objects(t, stdout)
	i := slices.IndexFunc(all, func(object map[string]any) bool { return object["name"] == plugin })
	require.GreaterOrEqual(t, i, 0, stdout)
	return all[i]
}
