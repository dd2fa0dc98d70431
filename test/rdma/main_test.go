package rdma

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	scene = harness.Scene
	side  = harness.Side
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30
)

// No timeout runs, so each loss has to be seen in the death itself.
var noTimeout = spindle.Config{PeerTimeout: -1}

// Of two peers, the first is killed and the second must not notice.
const victim, bystander = 0, 1
