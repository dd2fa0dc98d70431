package fabric

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/testkit"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/internal/native"
	"github.com/spindle-go/spindle/plugins/plugintest"
)

// variant is the plugin with a provider and a domain. SPINDLE_FABRIC_LIBRARY lets
// the tests run on another build of the library.
type variant struct {
	plugin
	provider, domain string
}

var variants = map[string]variant{
	"shm": {provider: "shm"},
	"tcp": {provider: "tcp;ofi_rxm", domain: "lo"},
	"udp": {provider: "udp;ofi_rxd", domain: "lo"},
}

func (v variant) Open(env plugins.Env) (plugins.Transport, error) {
	env.Options = map[string]string{"provider": v.provider, "domain": v.domain, "library": os.Getenv("SPINDLE_FABRIC_LIBRARY")}
	return v.plugin.Open(env)
}

func needLibrary(t testing.TB) {
	t.Helper()
	if err := native.Find(defaultLibrary); err != nil {
		if os.Getenv("CI") != "" && native.Supported {
			t.Fatalf("CI needs libfabric: %v", err)
		}
		t.Skipf("needs libfabric: %v", err)
	}
}

func conform(t *testing.T, v variant) {
	needLibrary(t)
	// The library keeps some descriptors from its first use on.
	opened, err := v.Open(plugins.Env{})
	require.NoError(t, err)
	require.NoError(t, opened.Close())
	plugintest.Run(t, v, plugintest.Options{Network: "tcp"})
}

func TestConformance(t *testing.T) {
	for name, v := range variants {
		t.Run(name, func(t *testing.T) {
			if name != "tcp" {
				testkit.NeedFull(t) // these take several times as long to open an endpoint
			}
			conform(t, v)
		})
	}
}

func TestConformanceOnRDMA(t *testing.T) {
	if os.Getenv("HARNESS_RDMA") == "" {
		t.Skip("needs an RDMA device, and HARNESS_RDMA: see test/vm")
	}
	conform(t, variant{provider: "verbs;ofi_rxm"})
}

func TestConformanceOnTheUsersProvider(t *testing.T) {
	provider := os.Getenv("SPINDLE_FABRIC_PROVIDER")
	if provider == "" {
		t.Skip("needs SPINDLE_FABRIC_PROVIDER")
	}
	conform(t, variant{provider: provider, domain: os.Getenv("SPINDLE_FABRIC_DOMAIN")})
}
