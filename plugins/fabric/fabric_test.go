package fabric

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
)

func TestOpenNamesWhatIsWrongWithAnOption(t *testing.T) {
	needLibrary(t)
	for why, options := range map[string]map[string]string{
		"install libfabric":    {"library": filepath.Join(t.TempDir(), "none.so")},
		"no symbol fi_getinfo": {"library": "libc.so.6"},
		`no provider "none"`:   {"provider": "none"},
		`no domain "none"`:     {"provider": "shm", "domain": "none"},
	} {
		_, err := Plugin().Open(plugins.Env{Options: options})
		assert.ErrorContains(t, err, why)
	}
}

func TestOpenLoadsNothingWithoutACardOrAnOption(t *testing.T) {
	needLibrary(t)
	if len(cards("/sys/class")) != 0 {
		t.Skip("this host has a card")
	}
	opened, err := Plugin().Open(plugins.Env{})
	require.NoError(t, err)
	assert.Nil(t, opened.(*transport).far)
	assert.Equal(t, Plugin().Info().Priority, opened.(plugins.Ranked).Priority())
	assert.NoError(t, opened.Close())
}

func TestAPeerCannotTalkANodeIntoThePlugin(t *testing.T) {
	needLibrary(t)
	open := func(names ...string) *spindle.Node {
		node, err := spindle.Open(spindle.Config{Plugins: names, IgnoreEnv: true, LogLevel: "off"})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, node.Close()) })
		return node
	}
	listener, err := open().Listen("127.0.0.1:0")
	require.NoError(t, err)
	_, err = open("fabric").Dial(t.Context(), listener.Addr())
	assert.ErrorContains(t, err, "list fabric in SPINDLE_PLUGINS")
}

func TestEmulatedDevicesAreNoCards(t *testing.T) {
	classes := t.TempDir()
	for _, path := range []string{"infiniband/mlx5_0/device", "infiniband/rxe0/device", "infiniband/rxe0/parent", "infiniband/siw0", "cxi/cxi0/device"} {
		require.NoError(t, os.MkdirAll(filepath.Join(classes, path), 0o700))
	}
	assert.Equal(t, []string{"mlx5_0", "cxi0"}, cards(classes))
}
