package verbs

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/plugintest"
	"github.com/spindle-go/spindle/verbs/internal/datagram"
	"github.com/spindle-go/spindle/verbs/internal/datagram/datagramtest"
	"github.com/spindle-go/spindle/verbs/internal/ibv"
)

// lossyDatagrams is the plugin on a real queue pair, in bad weather.
type lossyDatagrams struct {
	udPlugin
	weather *datagramtest.Weather
}

func (p lossyDatagrams) Open(env plugins.Env) (plugins.Transport, error) {
	return openUD(env, p.weather.Wrap)
}

func TestDatagramConformance(t *testing.T) {
	needDevice(t)
	plugintest.Run(t, DatagramPlugin(), plugintest.Options{Network: "tcp"})
}

func TestDatagramConformanceUnderLoss(t *testing.T) {
	needDevice(t)
	weather := &datagramtest.Weather{Seed: 1, Loss: 0.01, Repeat: 0.01, Delay: 0.01}
	plugintest.Run(t, lossyDatagrams{weather: weather}, plugintest.Options{Network: "unix"})
	require.Positive(t, weather.Faults.Load())
}

func TestOneDatagramQueuePairServesHundredsOfPeers(t *testing.T) {
	needDevice(t)
	opened := 0
	hub, err := openUD(plugins.Env{}, func(p datagram.Port) datagram.Port {
		opened++
		return p
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, hub.Close()) })
	// The peers share two more, since each pins memory.
	others := []plugins.Transport{datagramtest.Open(t, DatagramPlugin()), datagramtest.Open(t, DatagramPlugin())}
	pairs := make([][2]*datagramtest.End, 300)
	for i := range pairs {
		pairs[i][0], pairs[i][1] = datagramtest.MustConnect(t, others[i%len(others)], hub)
	}
	datagramtest.Echo(t, datagramtest.Script{Frames: 6, Size: 16 << 10}, pairs...)
	require.Equal(t, 1, opened)
}

func TestADatagramAddressNamesNoReservedQueuePair(t *testing.T) {
	address := func(number, key uint32) []byte {
		b := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, number), key)
		return ibv.Address{MTU: 1024}.Append(b)
	}
	_, to, err := parseUDAddress(address(17, 5))
	require.NoError(t, err)
	require.Equal(t, ibv.Destination{Number: 17, QKey: 5}, to)
	for _, bad := range [][]byte{nil, address(17, 5)[:12], address(1, 5), address(udMulticast, 5), address(17, 1<<31)} {
		_, _, err := parseUDAddress(bad)
		require.Error(t, err, "%x", bad)
	}
}
