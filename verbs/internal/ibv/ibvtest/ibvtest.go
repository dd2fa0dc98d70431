// Package ibvtest tells tests whether the machine has what they need.
package ibvtest

import (
	"os"
	"testing"

	"github.com/spindle-go/spindle/verbs/internal/ibv"
)

// Need skips the test on a machine without a usable RDMA port, or fails it if
// HARNESS_RDMA says that there should be one.
func Need(t testing.TB) {
	t.Helper()
	device, err := ibv.Open(nil)
	if err == nil {
		err = device.Close()
	}
	switch {
	case err == nil:
	case os.Getenv("HARNESS_RDMA") != "":
		t.Fatalf("HARNESS_RDMA is set, but %v", err)
	default:
		t.Skipf("needs RDMA, as under go run ./test/vm: %v", err)
	}
}
