package sockpair

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins/plugintest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) {
	plugintest.Run(t, Plugin{}, plugintest.Options{Network: "unix"})
}

// The suite cannot know a link's format, so bad records are for the plugin to test.
func TestAnOverlongFrameBreaksTheLink(t *testing.T) {
	a, b := plugintest.Pair(t, Plugin{}, plugintest.Options{})
	defer func() { require.NoError(t, a.Close()) }()
	defer func() { require.NoError(t, b.Close()) }()
	b.Start(nil)
	_, err := unix.Write(a.(*link).fd, []byte{3: 1, prefix - 1: 0})
	require.NoError(t, err)
	_, err = b.Recv()
	require.ErrorContains(t, err, "a frame of 16777216 bytes")
}
