//go:build cgo && linux && (amd64 || arm64)

package ucx

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/internal/native"
)

func TestOpenSaysWhatIsWrongWithAnOption(t *testing.T) {
	needLibrary(t)
	for _, c := range []struct{ option, value, want string }{
		{"library", filepath.Join(t.TempDir(), defaultLibrary), "install UCX"},
		{"library", "libc.so.6", "no symbol ucp_"},
		{"transports", "pigeon", `transports "pigeon"`},
		{"devices", "pigeon0", `"pigeon0"`},
	} {
		options := map[string]string{"devices": loopback}
		options[c.option] = c.value
		_, err := variant{options: options}.open()
		assert.ErrorContains(t, err, c.want, c.option)
	}
}

func TestSoftwareRanksBelowTCP(t *testing.T) {
	needLibrary(t)
	opened, err := overTCP.open()
	require.NoError(t, err)
	assert.Equal(t, priority, opened.(plugins.Ranked).Priority())
	context, err := opened.(*transport).context(loopback)
	require.NoError(t, err)
	assert.Equal(t, []string{loopback}, resources(context.Describe()))
	assert.NoError(t, opened.Close())
}

func TestANodeThatDidNotChooseThePluginDeclinesIt(t *testing.T) {
	needLibrary(t)
	if err := native.Find(defaultLibrary); err != nil || os.Getenv("SPINDLE_UCX_LIBRARY") != "" {
		t.Skip("needs the system's UCX: to name another is to choose the plugin")
	}
	var nodes [2]*spindle.Node
	for i, allowed := range [][]string{nil, {"ucx"}} {
		node, err := spindle.Open(spindle.Config{Plugins: allowed, IgnoreEnv: true, LogLevel: "off"})
		require.NoError(t, err)
		defer func() { assert.NoError(t, node.Close()) }()
		nodes[i] = node
	}
	listener, err := nodes[0].Listen("127.0.0.1:0")
	require.NoError(t, err)
	_, err = nodes[1].Dial(t.Context(), listener.Addr())
	assert.ErrorContains(t, err, "list ucx in SPINDLE_PLUGINS")
}

func TestOnlyCardsCountAsHardware(t *testing.T) {
	class := t.TempDir()
	for name, about := range map[string]string{"mlx5_0": "db1 mlx5_0\n", "soft0": "rxe\n", "soft1": "Software iWARP stack\n"} {
		require.NoError(t, os.Mkdir(filepath.Join(class, name), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(class, name, "node_desc"), []byte(about), 0o644))
	}
	count, cards := rdmaDevices(class)
	assert.Equal(t, 3, count)
	assert.Equal(t, []string{"mlx5_0"}, cards)
}
