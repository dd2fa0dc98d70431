//go:build cgo && linux && (amd64 || arm64)

package ucx

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins/plugintest"
)

func TestConformanceOnSharedMemory(t *testing.T) {
	needLibrary(t)
	plugintest.Run(t, sharedMemory, plugintest.Options{Network: "unix"})
}

func TestConformanceOnTCP(t *testing.T) {
	needLibrary(t)
	plugintest.Run(t, overTCP, plugintest.Options{Network: "tcp"})
}

func TestConformanceOnRDMA(t *testing.T) {
	if os.Getenv("HARNESS_RDMA") == "" {
		t.Skip("needs RDMA, as under go run ./test/vm")
	}
	needLibrary(t)
	// On Soft-RoCE, UCX 1.13 does not connect by the IPv4 address that it prefers.
	if _, cards := rdmaDevices(rdmaClass); cards == nil && os.Getenv("UCX_IB_GID_INDEX") == "" {
		t.Setenv("UCX_IB_GID_INDEX", "0")
	}
	overRDMA := variant{options: map[string]string{"transports": "rc", "devices": "all"}}
	t.Run("TheCardServesOperations", func(t *testing.T) { require.True(t, newPair(t, overRDMA).a.goesDirect()) })
	plugintest.Run(t, overRDMA, plugintest.Options{Network: "unix"})
}
