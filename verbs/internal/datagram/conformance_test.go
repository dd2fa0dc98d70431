package datagram_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle/plugins/plugintest"
	"github.com/spindle-go/spindle/verbs/internal/datagram/datagramtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformanceOnALossyPort(t *testing.T) {
	f := newFabric()
	f.weather = &datagramtest.Weather{Seed: 1, Loss: 0.005, Repeat: 0.005, Delay: 0.005}
	plugintest.Run(t, f, plugintest.Options{Network: "unix"})
	require.Positive(t, f.weather.Faults.Load())
}
