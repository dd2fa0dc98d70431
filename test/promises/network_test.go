package promises

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

// unixPath is an address in the scene's own temporary folder.
func unixPath() string { return "unix:" + filepath.Join(os.TempDir(), "socket") }

// converse and answer take a connection through its whole life.
func converse(s *side) {
	ping(s, s.Conn, 16)
	sendSeries(s, s.Conn, 1, mixedCount(100), mixedSize)
	require.NoError(s, s.Conn.Close())
}

func answer(s *side) {
	pong(s, s.Conn, 16)
	recvSeries(s, s.Conn, 1, mixedCount(100), mixedSize)
	assert.ErrorIs(s, recvError(s, s.Conn), io.EOF)
}

func TestTheAddressOnlySaysWhereToMeet(t *testing.T) {
	t.Run("IPv6", func(t *testing.T) {
		probe, err := net.Listen("tcp", "[::1]:0")
		if err != nil {
			t.Skipf("this host has no IPv6 loopback: %v", err)
		}
		probe.Close()
		scene{Listen: "[::1]:0"}.Run(t, converse, func(s *side) {
			assert.Contains(s, s.Conn.RemoteAddr(), "[::1]:")
			answer(s)
		})
	})
	t.Run("name", func(t *testing.T) { scene{Listen: "localhost:0"}.Run(t, converse, answer) })
	t.Run("Unix socket", func(t *testing.T) { scene{Listen: unixPath()}.Run(t, converse, answer) })
}

func TestAConnectionPassesAByteProxy(t *testing.T) {
	scene{Proxy: true}.Run(t, answer, converse)
}

func TestTCPNeedsNothingButItsOneSocket(t *testing.T) {
	scene{Only: []string{"tcp"}, Proxy: true, Config: noTimeout}.Run(t, func(s *side) {
		recv(s, s.Conn, tagged(1), 1, 4*mib)
		assert.Greater(s, s.Proxy.Carried(), 4*mib)
		s.Sync("carried")
		s.Proxy.Close()
		assert.ErrorIs(s, recvError(s, s.Conn), spindle.ErrPeerLost, "a cut is no orderly close")
	}, func(s *side) {
		send(s, s.Conn, 1, 1, 4*mib)
		s.Sync("carried")
		assert.ErrorIs(s, recvError(s, s.Conn), spindle.ErrPeerLost)
	})
}

func TestTheBestPluginInCommonIsChosenAndTheRestExplained(t *testing.T) {
	// The main side allows every plugin, and its peer only the scene's.
	scene{Apart: true, Tune: func(s *side, c *spindle.Config) {
		if s.IsMain() {
			c.Plugins = nil
		}
	}}.Run(t, func(s *side) {
		var better, passed []string
		for _, p := range s.Node.Plugins() {
			if p.Name == s.Plugin.Name {
				break
			}
			better = append(better, p.Name)
		}
		for _, p := range s.Conn.PassedOver() {
			passed = append(passed, p.Plugin)
			assert.NotEmpty(s, p.Reason)
		}
		assert.Equal(s, better, passed)
		converse(s)
	}, answer)
}

func TestTwoProcessesOnOneHostGetTheFirstPluginByDefault(t *testing.T) {
	scene{Only: []string{harness.DefaultPlugins()[0].Name}, Tune: func(_ *side, c *spindle.Config) { c.Plugins = nil }}.Run(t, converse, answer)
}
