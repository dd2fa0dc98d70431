package report

import (
	"fmt"
	"math"
	"strconv"
)

// threeDigits rounds a fraction to about three significant digits, without an exponent.
func threeDigits(v float64) string {
	decimals := 0
	for limit := 99.95; math.Abs(v) < limit && v != 0 && decimals < 6; limit /= 10 {
		decimals++
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}

func (m Metric) format(v float64) string {
	var units []string
	switch m.Unit {
	case Nanoseconds:
		units = []string{"ns", "µs", "ms", "s"}
	case PerSecond:
		units = []string{"/s", "k/s", "M/s", "G/s"}
	case BytesPerSecond:
		units = []string{"B/s", "kB/s", "MB/s", "GB/s"}
	default:
		return fmt.Sprintf("%.2f%%", 100*v)
	}
	for len(units) > 1 && v >= 999.5 {
		v, units = v/1000, units[1:]
	}
	return threeDigits(v) + " " + units[0]
}

// describe words a measured value or a bound, given as text.
func (r Rule) describe(v float64, text func(float64) string) string {
	switch r {
	case Excess:
		return text(100*v) + " points more"
	case Adds:
		return text(v) + " ns more"
	case TimesLower:
		return text(v) + "× lower"
	default:
		return text(v) + "×"
	}
}

// Target words a rule and its bound.
func Target(r Rule, bound float64) string {
	sign := map[Rule]string{AtMost: "≤ ", AtLeast: "≥ ", TimesLower: "≥ ", Excess: "< ", Adds: "< "}[r]
	return sign + r.describe(bound, func(v float64) string { return fmt.Sprintf("%.6g", v) })
}
