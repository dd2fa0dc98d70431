package fault_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/fault"
	"github.com/spindle-go/spindle/plugins/memory"
	"github.com/spindle-go/spindle/plugins/plugintest"
	"github.com/spindle-go/spindle/plugins/tcp"
	"github.com/spindle-go/spindle/shm"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestWithoutRulesTheWrapperConforms(t *testing.T) {
	for _, p := range []plugins.Plugin{memory.New(), tcp.Plugin(), shm.Plugin()} {
		t.Run(p.Info().Name, func(t *testing.T) {
			requireUsable(t, p)
			plugintest.Run(t, fault.New(1).Wrap(p), plugintest.Options{Network: "unix"})
		})
	}
}

func requireUsable(t *testing.T, p plugins.Plugin) {
	transport, err := p.Open(plugins.Env{})
	if err != nil {
		t.Skipf("the plugin cannot be used on this host: %v", err)
	}
	require.NoError(t, transport.Close())
}
