package size

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestParseTakesWhatPeopleType(t *testing.T) {
	for text, want := range map[string]int{
		"0": 0, "0B": 0, "8": 8, "8 b": 8, "010": 10, "8.0": 8,
		"64KiB": 64 * KiB, "64k": 64 * KiB, "64 kb": 64 * KiB, "64Ki": 64 * KiB, " 64K\r\n": 64 * KiB,
		"1M": MiB, "1MB": MiB, "1.5GiB": 3 * GiB / 2, ".5k": 512, "1.1k": 1126, "2T": 2 << 40,
		"9223372036854775807": math.MaxInt,
	} {
		got, err := Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestParseSaysWhatIsWrong(t *testing.T) {
	for reason, texts := range map[string][]string{
		"not a size":         {"", "k", "-1", "1e3", "0x10", "1,000", "1 2", "1iB", "1KK", "1.2.3k", "1/2k", "NaN", "８"},
		"not a whole number": {"1.5", "0.1B"},
		"too large":          {"9223372036854775808", "8388608T", "18446744073709551617", "17179869184G"},
	} {
		for _, text := range texts {
			_, err := Parse(text)
			assert.ErrorContains(t, err, reason, text)
		}
	}
}

func TestFormatUsesTheLargestExactUnit(t *testing.T) {
	for n, want := range map[int]string{0: "0B", 1025: "1025B", KiB: "1KiB", 3 * GiB / 2: "1536MiB", 1 << 50: "1024TiB"} {
		assert.Equal(t, want, Format(n))
	}
}

func TestParseUndoesFormat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntMin(0).Draw(t, "n") << rapid.IntRange(0, 62).Draw(t, "shift") & math.MaxInt
		got, err := Parse(Format(n))
		require.NoError(t, err)
		require.Equal(t, n, got)
	})
}
