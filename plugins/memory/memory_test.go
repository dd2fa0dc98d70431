package memory_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/spindle-go/spindle/plugins/memory"
	"github.com/spindle-go/spindle/plugins/plugintest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) {
	plugintest.Run(t, memory.New(), plugintest.Options{Network: "unix"})
}
