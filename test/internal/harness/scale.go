package harness

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"time"

	"github.com/spindle-go/spindle/internal/testkit"
)

// scaleVariable says how many times slower than a real one the machine is.
const scaleVariable = "HARNESS_SCALE"

// shortForm is the least by which work is divided in a run that is not [testkit.Full].
const shortForm = 8

// Scale is HARNESS_SCALE, or 1.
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

// divisor is that of sizes and counts.
var divisor = chooseDivisor()

func chooseDivisor() int {
	if testkit.Full {
		return Scale
	}
	return max(Scale, shortForm)
}

// Scaled shrinks a size or a count for a slow machine or a short run, but not to below
// least, which is what the test needs to show what its name says.
func Scaled(full, least int) int { return max(full/divisor, min(full, least)) }

// Patience stretches a time within which something has to happen. Such times are
// generous already, and tests wait them out, so it grows by Scale's square root.
func Patience(d time.Duration) time.Duration {
	return time.Duration(float64(d) * math.Sqrt(float64(Scale)))
}
