//go:build cgo && linux && (amd64 || arm64)

package ucx

import (
	"maps"
	"os"
	"testing"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle/plugins"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// variant is the plugin with options. SPINDLE_UCX_LIBRARY chooses the UCX under test.
type variant struct {
	plugin
	options map[string]string
}

var (
	sharedMemory = variant{options: map[string]string{"transports": "sm", "devices": loopback}}
	overTCP      = variant{options: map[string]string{"transports": "tcp", "devices": loopback}}
)

func (v variant) Open(env plugins.Env) (plugins.Transport, error) {
	env.Options = map[string]string{}
	if library := os.Getenv("SPINDLE_UCX_LIBRARY"); library != "" {
		env.Options["library"] = library
	}
	maps.Copy(env.Options, v.options)
	return v.plugin.Open(env)
}

func (v variant) open() (plugins.Transport, error) { return v.Open(plugins.Env{Logger: zerolog.Nop()}) }

func needLibrary(t testing.TB) {
	t.Helper()
	transport, err := overTCP.open()
	if err == nil {
		err = transport.Close()
	}
	switch {
	case err == nil:
	case os.Getenv("CI") != "" || os.Getenv("HARNESS_RDMA") != "":
		t.Fatalf("CI needs UCX: %v", err)
	default:
		t.Skipf("needs UCX: %v", err)
	}
}
