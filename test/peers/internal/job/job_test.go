package job

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSizesAreReadInPowersOfTwo(t *testing.T) {
	for text, want := range map[string]int{"8": 8, "8B": 8, "64KiB": 64 << 10, "64k": 64 << 10, "1M": 1 << 20, "1GiB": 1 << 30} {
		got, err := ParseSize(text)
		require.NoError(t, err)
		assert.Equal(t, want, got, text)
	}
}

func TestABadSizeIsQuotedInItsError(t *testing.T) {
	for _, text := range []string{"", "0", "-1", "K", "1.5M", "1MB", "2G", "8 B", "9223372036854775807K"} {
		_, err := ParseSize(text)
		assert.ErrorContains(t, err, `"`+text+`"`)
	}
}

func TestSizesAreWrittenExactly(t *testing.T) {
	for size, want := range map[int]string{1: "1B", 1025: "1025B", 1 << 10: "1KiB", 1536 << 10: "1536KiB", 64 << 20: "64MiB"} {
		assert.Equal(t, want, FormatSize(size))
	}
}

func TestATallySurvivesItsTextForm(t *testing.T) {
	want := Tally{Messages: 123456789012, Elapsed: 0.125}
	got, err := ParseTally(want.String())
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestATallyHoldsOnlyFiniteNumbers(t *testing.T) {
	for _, text := range []string{"ns", "ns=", "=1", "ns=fast", "ns=NaN", "ns=Inf"} {
		_, err := ParseTally("messages=1 " + text)
		assert.ErrorContains(t, err, text)
	}
}

func TestPlacementsConfineProcessesToTheGivenPair(t *testing.T) {
	pair := [2]int{4, 6}
	assert.Equal(t, []int{4}, Pinned.CPUs(pair, 0))
	assert.Equal(t, []int{6}, Pinned.CPUs(pair, 1))
	assert.Equal(t, []int{4}, OneCore.CPUs(pair, 1))
	assert.Equal(t, []int{4, 6}, TwoCores.CPUs(pair, 7))
	assert.Nil(t, Unpinned.CPUs(pair, 0))
}
