package verbs

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/spindle-go/spindle/verbs/internal/ibv/ibvtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func needDevice(t testing.TB) {
	t.Helper()
	ibvtest.Need(t)
}
