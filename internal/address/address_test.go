package address

import (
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
