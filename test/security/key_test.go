package security

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

func TestAKeyConnectsOnEveryPluginAndSurvivesSuspension(t *testing.T) {
	for _, plugin := range hostPlugins() {
		for kind, addr := range map[string]string{"tcp": loopback, "unix": socketPath(t)} {
			t.Run(plugin+"/"+kind, func(t *testing.T) {
				config := spindle.Config{Key: key, Plugins: []string{plugin}}
				l := open(t, config).listen(addr)
				a, b := open(t, config).connect(l.Addr(), l)
				for _, c := range []*spindle.Conn{a, b} {
					works(t, a, b)
					require.NoError(t, c.Suspend(within(t)))
					require.NoError(t, c.Resume(within(t)))
					assert.Equal(t, plugin, c.Plugin())
					assert.True(t, c.PeerIdentity().SharedKey)
					assert.Equal(t, kind == "unix", c.PeerIdentity().Process)
				}
				works(t, a, b)
				require.NoError(t, a.Close())
				_, err := b.Recv(within(t), spindle.AnyTag, nil)
				require.ErrorIs(t, err, io.EOF)
			})
		}
	}
}

func TestAnAbortUnderTLSIsALossNotAnEnd(t *testing.T) {
	for _, plugin := range hostPlugins() {
		config := spindle.Config{Key: key, Plugins: []string{plugin}, PeerTimeout: -1}
		l := open(t, config).listen(loopback)
		a, b := open(t, config).connect(l.Addr(), l)
		a.Abort()
		_, err := b.Recv(within(t), spindle.AnyTag, nil)
		require.ErrorIs(t, err, spindle.ErrPeerLost)
		require.NotErrorIs(t, err, io.EOF)
	}
}

func TestAMismatchIsUnauthorizedAtTheDiallerAndOneLineAtTheListener(t *testing.T) {
	ca := newAuthority(t)
	for name, c := range map[string]struct {
		listener, dialler spindle.Config
		says              string
	}{
		"another key":        {spindle.Config{Key: key}, spindle.Config{Key: otherKey}, "the same key"},
		"no key dials":       {spindle.Config{Key: key}, spindle.Config{}, "neither a key nor certificates"},
		"no key listens":     {spindle.Config{}, spindle.Config{Key: key}, "neither a key nor certificates"},
		"Insecure is no way": {spindle.Config{Key: key, Insecure: true}, spindle.Config{Insecure: true}, "a key"},
		"certificates dial":  {spindle.Config{Key: key}, spindle.Config{TLS: ca.config("a")}, "certificates"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, addr := range []string{loopback, socketPath(t)} {
				c.listener.Name = "a name that strangers do not learn"
				server := open(t, c.listener)
				text := open(t, c.dialler).rejected(server.listen(addr).Addr())
				assert.Contains(t, text, c.says)
				assert.NotContains(t, text, c.listener.Name)
				lines := server.warnings()
				require.Len(t, lines, 1)
				assert.Contains(t, lines[0], c.says)
			}
		})
	}
}

func TestManyWrongKeysLogLittleAndProbesNothing(t *testing.T) {
	server, client := open(t, spindle.Config{Key: key}), open(t, spindle.Config{Key: otherKey})
	probed, l := server.listen(loopback), server.listen(loopback)
	for range 30 {
		probe, err := net.Dial("tcp", probed.Addr())
		require.NoError(t, err)
		probe.Close()
		client.rejected(l.Addr())
	}
	lines := server.warnings()
	assert.Less(t, len(lines), 15)
	for _, line := range lines {
		assert.Contains(t, line, "the same key")
	}
}

func TestOpenRefusesWhatWouldNotProtect(t *testing.T) {
	for says, config := range map[string]spindle.Config{
		"16":                 {Key: "fifteen letters"},
		"TLS":                {Key: key, TLS: &tls.Config{}},
		"InsecureSkipVerify": {TLS: &tls.Config{InsecureSkipVerify: true}},
		"TLS 1.3":            {TLS: &tls.Config{MaxVersion: tls.VersionTLS12}},
	} {
		config.IgnoreEnv = true
		_, err := spindle.Open(config)
		require.ErrorContains(t, err, says)
		if config.Key != "" {
			assert.NotContains(t, err.Error(), config.Key)
		}
	}
	assert.NotContains(t, fmt.Sprint(open(t, spindle.Config{Key: key}).Settings()), key)
}

func TestTheKernelNamesThePeerOfAUnixSocketOnly(t *testing.T) {
	server, client := open(t, spindle.Config{}), open(t, spindle.Config{})
	for addr, want := range map[string]spindle.Identity{
		socketPath(t): {Process: true, UID: os.Geteuid(), GID: os.Getegid(), PID: os.Getpid()},
		loopback:      {UID: -1, GID: -1, PID: -1},
	} {
		l := server.listen(addr)
		a, b := client.connect(l.Addr(), l)
		assert.Equal(t, want, a.PeerIdentity())
		assert.Equal(t, want, b.PeerIdentity())
	}
}

func TestUnfinishedHandshakesDoNotKeepAKeyHolderOut(t *testing.T) {
	config := spindle.Config{Key: key, HandshakeTimeout: 2 * patience}
	l := open(t, config).listen(loopback)
	// More than a listener runs at once, each stopping where TLS would begin.
	for range 600 {
		sock, err := net.Dial("tcp", l.Addr())
		require.NoError(t, err)
		defer sock.Close()
		_, err = io.WriteString(sock, "SPINDLE\n\x01\x00\x01\x00\x01\x00\x00\x00")
		require.NoError(t, err)
	}
	a, b := open(t, config).connect(l.Addr(), l)
	pass(t, a, b, []byte("in"))
}
