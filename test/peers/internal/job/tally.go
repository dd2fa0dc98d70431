package job

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Key names a quantity that a process reports. The C programs know these too.
type Key string

// The quantities.
const (
	// Messages were carried in Elapsed. A round trip is two, and one side of a pair reports them.
	Messages Key = "messages"
	Elapsed  Key = "ns"
	// CPU is the user and system time that the process used in Elapsed.
	CPU Key = "cpu_ns"
	P50 Key = "p50_ns"
	P99 Key = "p99_ns"
	// WorkQuiet and WorkLoaded are background steps per second, without traffic and with it.
	WorkQuiet  Key = "work_quiet"
	WorkLoaded Key = "work_loaded"
)

// Tally is what one process measured.
type Tally map[Key]float64

// String gives the form that ParseTally reads.
func (t Tally) String() string {
	fields := make([]string, 0, len(t))
	for _, key := range slices.Sorted(maps.Keys(t)) {
		fields = append(fields, fmt.Sprintf("%s=%g", key, t[key]))
	}
	return strings.Join(fields, " ")
}

// ParseTally reads fields such as "messages=10 ns=2e6".
func ParseTally(s string) (Tally, error) {
	t := Tally{}
	for field := range strings.FieldsSeq(s) {
		key, text, _ := strings.Cut(field, "=")
		value, err := strconv.ParseFloat(text, 64)
		if err != nil || key == "" || math.IsNaN(value) || math.IsInf(value, 0) {
			return nil, fmt.Errorf("result field %q: want NAME=NUMBER", field)
		}
		t[Key(key)] = value
	}
	return t, nil
}
