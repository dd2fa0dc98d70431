package testkit

import (
	"os"
	"strconv"
	"testing"
)

// Full is whether HARNESS_FULL is set, as it is in CI. Without it the longest tests play
// fewer rounds or skip, to keep "go test ./..." within three minutes on two cores.
var Full = os.Getenv("HARNESS_FULL") != ""

// Rounds returns full if [Full] is set, unless HARNESS_SCALE says that the machine is slow.
func Rounds(full, short int) int {
	if scale, _ := strconv.Atoi(os.Getenv("HARNESS_SCALE")); Full && scale <= 1 {
		return full
	}
	return short
}

// NeedFull skips a test that has no short form, unless [Full] is set.
func NeedFull(t testing.TB) {
	t.Helper()
	if !Full {
		t.Skip("takes long: set HARNESS_FULL=1")
	}
}
