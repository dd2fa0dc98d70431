package harness

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"time"
)

// scaleVariable says how many times slower than a real one the machine is.
const scaleVariable = "HARNESS_SCALE"

// Scale is HARNESS_SCALE, or 1. At 1, Scaled and Patience change nothing.
var Scale = readScale()

func readScale() int {
	text := os.Getenv(scaleVariable)
	if text == "" {
		return 1
	}
	scale, err := strconv.Atoi(text)
	if err != nil || scale < 1 {
		fmt.Fprintf(os.Stderr, "%s is %q, but must be a whole number from 1 up\n", scaleVariable, text)
		os.Exit(2)
	}
	return scale
}

// Scaled divides a size or a count by Scale, but not to below least, which is
// what the test needs to show what its name says.
func Scaled(full, least int) int { return max(full/Scale, min(full, least)) }

// Patience stretches a time within which something has to happen. Such times are
// generous already, and tests wait them out, so it grows by Scale's square root.
func Patience(d time.Duration) time.Duration {
	return time.Duration(float64(d) * math.Sqrt(float64(Scale)))
}
