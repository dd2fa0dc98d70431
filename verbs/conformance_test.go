package verbs

import (
	"testing"

	"github.com/spindle-go/spindle/plugins/plugintest"
)

// The link does not use the handshake's socket, so one kind is enough.
func TestConformance(t *testing.T) {
	needDevice(t)
	plugintest.Run(t, plugin{anyAtomics: true}, plugintest.Options{Network: "unix"})
}
