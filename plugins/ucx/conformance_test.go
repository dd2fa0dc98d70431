//go:build cgo && linux && (amd64 || arm64)

package ucx

import (
	"os"
	"testing"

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
	plugintest.Run(t, variant{options: map[string]string{"transports": "rc", "devices": "all"}}, plugintest.Options{Network: "unix"})
}
