package testkit

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"testing"
)

// Full is whether HARNESS_FULL is set, as it is in CI. Without it the longest tests play
// fewer rounds or skip, to keep "go test ./..." within three minutes on two cores.
var Full = os.Getenv("HARNESS_FULL") != ""

// Scale is HARNESS_SCALE, or 1: how many times slower than a real one the machine is.
var Scale = readScale()

func readScale() int {
	text := cmp.Or(os.Getenv("HARNESS_SCALE"), "1")
	scale, err := strconv.Atoi(text)
	if err != nil || scale < 1 {
		fmt.Fprintf(os.Stderr, "HARNESS_SCALE is %q, but must be a whole number from 1 up\n", text)
		os.Exit(2)
	}
	return scale
}

// Rounds returns full if [Full] is set, unless [Scale] says that the machine is slow.
func Rounds(full, short int) int {
	if Full && Scale == 1 {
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
