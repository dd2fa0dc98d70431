package bridge

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/plugintest"
)

func TestConformanceWithADescriptor(t *testing.T) {
	plugintest.Run(t, newLibrary(true, 64<<10), plugintest.Options{Network: "unix"})
}

func TestConformanceWithTheDoorbellAndShortPackets(t *testing.T) {
	plugintest.Run(t, newLibrary(false, 9000), plugintest.Options{Network: "tcp", Encrypted: true})
}

type noWaker struct{ plugins.Waker }

func (noWaker) Wake() {}

func pair(t *testing.T) (a, b *accessor) {
	x, y := plugintest.Pair(t, newLibrary(false, 1<<10), plugintest.Options{})
	t.Cleanup(func() {
		require.NoError(t, x.Close())
		require.NoError(t, y.Close())
	})
	return x.(*accessor), y.(*accessor)
}

func TestABadPacketBreaksTheLinkAndIsNamed(t *testing.T) {
	long := make([]byte, packetHead+recordHead)
	putRecord(long[packetHead:], plugins.Header{}, plugins.MaxFrame+1)
	for why, packet := range map[string][]byte{
		"a packet of 3 bytes":                   {0, 0, 0},
		"credit for packets that were not sent": {0, 0, 1, 0},
		"packet 32 is not due":                  {window, 0, 0, 0, 1},
		"a frame of 262145 bytes":               long,
	} {
		a, b := pair(t)
		b.Start(noWaker{})
		require.Equal(t, plugins.Held, a.endpoint.Send(packet, nil))
		f, err := b.Recv()
		require.Nil(t, f)
		require.ErrorContains(t, err, why)
	}
}

func TestAWriteThatHasBegunCannotOutliveItsRegion(t *testing.T) {
	for _, peerAnswers := range []bool{true, false} {
		a, b := pair(t)
		if b.Start(noWaker{}); peerAnswers {
			a.Start(noWaker{})
		}
		mem := make([]byte, 8)
		region, err := b.Register(mem, plugins.MayWrite)
		require.NoError(t, err)
		require.NoError(t, a.Post(plugins.Operation{Kind: plugins.Write, Token: region.Token(), Local: []byte("too late")}))
		_, err = b.Recv()
		require.NoError(t, err)

		require.NoError(t, region.Close())
		clear(mem)
		for range quietPolls {
			_, err = b.Recv()
		}
		require.Equal(t, make([]byte, 8), mem)
		if peerAnswers {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, "did not give up memory")
		}
	}
}

func TestCloseGivesUpOnASilentPeer(t *testing.T) {
	a, _ := pair(t)
	a.Start(noWaker{})
	require.Equal(t, plugins.Held, a.Send(plugins.Header{}, nil))
	began := time.Now()
	require.NoError(t, a.Close())
	require.GreaterOrEqual(t, time.Since(began), lingerTime, "it has to wait for the frame first")
}

func TestAGreetingSurvivesItsEncodingAndNoDamage(t *testing.T) {
	want := greeting{maxPacket: 4096, mark: 7, address: []byte("somewhere")}
	note := want.encode()
	got, err := parseGreeting(note)
	require.NoError(t, err)
	require.Equal(t, want, got)
	for i := range note {
		_, err = parseGreeting(note[:i])
		require.Error(t, err)
		damaged := bytes.Clone(note)
		damaged[i] ^= 0x10
		_, err = parseGreeting(damaged)
		require.Error(t, err)
	}
	note[0]++
	_, err = parseGreeting(note)
	require.ErrorContains(t, err, "version 2")
}
