package address

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABadAddressIsQuotedAndExplained(t *testing.T) {
	for addr, want := range map[string]string{
		"":                                  "want host:port",
		"host":                              "want host:port",
		"::1:80":                            "[IPv6]:port",
		"host:http":                         "port from 0 to 65535",
		"host:65536":                        "port from 0 to 65535",
		"unix:":                             "want unix:/path",
		"memory://":                         "want PLUGIN://place",
		"://x":                              "want PLUGIN://place",
		"unix:@":                            "want unix:/path",
		"unix:/a\x00b":                      `"unix:/a\x00b"`,
		"ho\nst:1":                          `"ho\nst:1"`,
		"\xff:1":                            "cannot be printed",
		"unix:/" + strings.Repeat("x", 200): "at most",
	} {
		_, err := Parse(addr)
		assert.ErrorContains(t, err, want, "%q", addr)
	}
}

func TestARelativePathDoesNotDependOnALaterWorkingDirectory(t *testing.T) {
	t.Chdir("/")
	a, err := Parse("unix:./s")
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(string(os.PathSeparator), "s"), a.name)
}

func TestAnAddressTellsItsParts(t *testing.T) {
	for addr, want := range map[string][3]string{
		"db1:7000":       {"db1", "", ""},
		"[::1]:0":        {"::1", "", ""},
		"unix:///a":      {"", "", ""},
		"memory://a:1":   {"", "memory", "a:1"},
		"my-net://a://b": {"", "my-net", "a://b"},
	} {
		a, err := Parse(addr)
		require.NoError(t, err)
		plugin, place := a.Scheme()
		assert.Equal(t, want, [3]string{a.Host(), plugin, place})
		assert.False(t, a.Abstract())
	}
	for name, want := range map[string]bool{"@a": true, "@": false, "": false, "/a": false} {
		assert.Equal(t, want, Abstract(&net.UnixAddr{Name: name}), name)
	}
}

func TestAnAdvertisedHostGetsTheListenersPortUnlessItHasOne(t *testing.T) {
	bound := &net.TCPAddr{IP: net.IPv4zero, Port: 7}
	for advertised, want := range map[string]string{
		"192.0.2.1": "192.0.2.1:7", "gate:80": "gate:80",
		"2001:db8::1": "[2001:db8::1]:7", "[2001:db8::1]": "[2001:db8::1]:7", "[2001:db8::1]:80": "[2001:db8::1]:80",
	} {
		got, _, err := Address{}.Reported(bound, Reach{Advertise: advertised})
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}
