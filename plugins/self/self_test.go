package self_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/spindle-go/spindle/plugins/plugintest"
	"github.com/spindle-go/spindle/plugins/self"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) {
	plugintest.Run(t, self.Plugin(), plugintest.Options{SameNode: true})
}
