package job

import (
	"fmt"
	"time"
)

// FormatDuration returns a time for people to read: 850 µs, 12.34 ms, 4.56 s,
// 3:07 min or 2:03:07 h.
func FormatDuration(d time.Duration) string {
	sign, ns := "", uint64(d)
	if d < 0 {
		sign, ns = "-", -ns
	}
	// Rounding comes before the choice of a unit, so that 59.999 s is no "60.00 s".
	in := func(unit time.Duration) uint64 { return (ns + uint64(unit)/2) / uint64(unit) }
	if n := in(time.Microsecond); n == 0 {
		return "0 µs"
	} else if n < 1000 {
		return fmt.Sprintf("%s%d µs", sign, n)
	}
	if n := in(time.Millisecond / 100); n < 1000*100 {
		return fmt.Sprintf("%s%d.%02d ms", sign, n/100, n%100)
	}
	if n := in(time.Second / 100); n < 60*100 {
		return fmt.Sprintf("%s%d.%02d s", sign, n/100, n%100)
	}
	n := in(time.Second)
	if n < 3600 {
		return fmt.Sprintf("%s%d:%02d min", sign, n/60, n%60)
	}
	return fmt.Sprintf("%s%d:%02d:%02d h", sign, n/3600, n/60%60, n%60)
}
