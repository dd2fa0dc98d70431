package settings

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
)

type configurable struct{ plugins.Plugin }

func (configurable) Options() []plugins.Option {
	return []plugins.Option{{Name: "gid-index", Want: "a digit", Valid: func(v string) bool { return len(v) == 1 }}, {Name: "device"}}
}

func TestAPluginsOwnOptionsAreSettingsLikeTheOthers(t *testing.T) {
	known := []plugins.Plugin{configurable{plugin("my-card", 1)}}
	given := func(plugin, name string) Config {
		return Config{PluginOptions: map[string]map[string]string{plugin: {name: " a "}}}
	}
	v, err := Resolve(given("my-card", "device"), known, []string{"SPINDLE_MY_CARD_DEVICE=b", "SPINDLE_MY_CARD_GID_INDEX= 3,"})
	require.NoError(t, err)
	require.Empty(t, v.Warnings)
	require.Equal(t, map[string]string{"device": "a", "gid-index": "3"}, v.Plugins[0].Options())

	_, err = Resolve(Config{}, known, []string{"SPINDLE_MY_CARD_GID_INDEX=33"})
	require.ErrorContains(t, err, `SPINDLE_MY_CARD_GID_INDEX="33": want a digit`)
	_, err = Resolve(given("my-card", "port"), known, nil)
	require.ErrorContains(t, err, `my-card has no option "port"`)
	_, err = Resolve(given("other", "device"), known, nil)
	require.ErrorContains(t, err, `unknown plugin "other"`)
}

func TestSettingsForAPluginWithoutItsImportNameIt(t *testing.T) {
	known := []plugins.Plugin{plugin("tcp", 1)}
	for _, c := range []struct{ name, variable, folder string }{
		{"verbs-ud", "SPINDLE_VERBS_DEVICE", "verbs"},
		{"ucx", "SPINDLE_UCX_TRANSPORTS", "plugins/ucx"},
		{"fabric", "SPINDLE_FABRIC_PROVIDER", "plugins/fabric"},
	} {
		hint := `import _ "github.com/spindle-go/spindle/` + c.folder + `"`
		_, err := Resolve(Config{}, known, []string{"SPINDLE_PLUGINS=" + c.name})
		require.ErrorContains(t, err, hint)
		v, err := Resolve(Config{}, known, []string{c.variable + "=a"})
		require.NoError(t, err)
		require.Len(t, v.Warnings, 1)
		require.Contains(t, v.Warnings[0], hint)
	}
}
