package tcp

import (
	"net"
	"testing"

	"go.uber.org/goleak"

	"github.com/spindle-go/spindle/plugins/plugintest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) { plugintest.Run(t, Plugin(), plugintest.Options{}) }

func TestConformanceUnderTLS(t *testing.T) {
	plugintest.Run(t, Plugin(), plugintest.Options{Encrypted: true})
}

func TestConformanceOverIPv6(t *testing.T) {
	l, err := net.Listen("tcp6", "[::1]:0")
	if err != nil {
		t.Skipf("this host has no IPv6 loopback: %v", err)
	}
	l.Close()
	plugintest.Run(t, Plugin(), plugintest.Options{Network: "tcp6"})
}
