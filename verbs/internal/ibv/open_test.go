package ibv

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOpenSaysWhatTheHostLacks(t *testing.T) {
	empty, full := t.TempDir(), t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(full, "card0"), 0o700))
	for advice, h := range map[string]host{
		"no RDMA device: load the card's driver": {empty, full, thisHost.library},
		"load the module ib_uverbs":              {full, empty, thisHost.library},
		"No such file or directory): install":    {full, full, filepath.Join(empty, thisHost.library)},
		"install rdma-core 32 or later":          {full, full, "libc.so.6"},
	} {
		if errUnsupported != nil {
			advice = errUnsupported.Error()
		}
		_, err := h.open(nil)
		require.ErrorContains(t, err, advice)
	}
}
