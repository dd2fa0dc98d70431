// Package size reads and writes byte counts as people type them.
//
// K, M, G and T are powers of 1024 however they are spelled, so 1M, 1MB and
// 1MiB are the same. Parse(Format(n)) is n for every n that is not negative.
package size

import (
	"errors"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// The units.
const (
	KiB = 1 << 10
	MiB = 1 << 20
	GiB = 1 << 30
)

// prefixes holds the letter of 1024 to the power i+1 at index i.
const prefixes = "KMGT"

var syntax = regexp.MustCompile(`^(\d+(?:\.\d+)?|\.\d+)\s*(?:([KMGT])I?)?B?$`)

// Parse reads a size such as 8, 64KiB, 64k or 1.5 GB, rounding down to whole
// bytes. The error does not repeat the text: the caller knows where it is from.
func Parse(text string) (int, error) {
	m := syntax.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text)))
	if m == nil {
		return 0, errors.New("not a size such as 8, 64KiB or 1.5G")
	}
	// A float64 would round counts above 2^53, and hide an overflow.
	number, ok := new(big.Rat).SetString(m[1])
	if !ok {
		return 0, errors.New("too many digits")
	}
	bytes := new(big.Int).Set(number.Num())
	if prefix := m[2]; prefix != "" {
		bytes.Lsh(bytes, uint(10*(strings.Index(prefixes, prefix)+1)))
	} else if !number.IsInt() {
		return 0, errors.New("not a whole number of bytes")
	}
	bytes.Quo(bytes, number.Denom())
	if bytes.Cmp(big.NewInt(math.MaxInt)) > 0 {
		return 0, errors.New("too large")
	}
	return int(bytes.Int64()), nil
}

// Format writes n exactly, in the largest unit that divides it, and without a
// space so that it can be pasted into a shell.
func Format(n int) string {
	unit := "B"
	for i := 0; i < len(prefixes) && n != 0 && n%1024 == 0; i++ {
		n /= 1024
		unit = prefixes[i:i+1] + "iB"
	}
	return strconv.Itoa(n) + unit
}
