package harness

import (
	"math"
	"time"

	"github.com/spindle-go/spindle/internal/testkit"
)

// shortForm is the least by which work is divided in a run that is not [testkit.Full].
const shortForm = 8

// divisor is that of sizes and counts.
var divisor = chooseDivisor()

func chooseDivisor() int {
	if testkit.Full {
		return testkit.Scale
	}
	return max(testkit.Scale, shortForm)
}

// Scaled shrinks a size or a count for a slow machine or a short run, but not to below
// least, which is what the test needs to show what its name says.
func Scaled(full, least int) int { return max(full/divisor, min(full, least)) }

// Patience stretches a time within which something has to happen. Such times are
// generous already, and tests wait them out, so it grows by the scale's square root.
func Patience(d time.Duration) time.Duration {
	return time.Duration(float64(d) * math.Sqrt(float64(testkit.Scale)))
}
