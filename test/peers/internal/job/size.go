package job

import (
	"fmt"
	"strconv"
	"strings"
)

// MaxSize is the largest message that a job may ask for.
const MaxSize = 1 << 30

// ParseSize reads a size such as "8", "64KiB" or "1M". Units are powers of two.
func ParseSize(s string) (int, error) {
	digits := strings.TrimRight(s, "BbIiKkMmGg")
	shift, known := map[string]int{
		"": 0, "b": 0, "k": 10, "kib": 10, "m": 20, "mib": 20, "g": 30, "gib": 30,
	}[strings.ToLower(s[len(digits):])]
	n, err := strconv.Atoi(digits)
	if !known || err != nil || n < 1 || n > MaxSize>>shift {
		return 0, fmt.Errorf("size %q: want 1 to 1GiB, written like 8, 64KiB or 1M", s)
	}
	return n << shift, nil
}

// FormatSize writes n in the largest unit that divides it.
func FormatSize(n int) string {
	units := []string{"B", "KiB", "MiB", "GiB"}
	for len(units) > 1 && n > 0 && n%1024 == 0 {
		n, units = n/1024, units[1:]
	}
	return strconv.Itoa(n) + units[0]
}
