package observe_test

import (
	"encoding/csv"
	"encoding/xml"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/observe"
	"github.com/spindle-go/spindle/profile"
)

func profileOf(world string, rank int, name string, to profile.Peer, bytes uint64) profile.Profile {
	one := profile.Count{Messages: 1, Bytes: bytes}
	return profile.Profile{
		Header: profile.Header{World: world, Rank: rank, Name: name},
		Peers:  []profile.Traffic{{Peer: to, External: one, Collective: one}},
	}
}

func ringMatrix(size int) *observe.Matrix {
	var all []profile.Profile
	for rank := range size {
		all = append(all, profileOf("w", rank, "", profile.Peer{Rank: (rank + 1) % size}, uint64(rank+1)<<10))
	}
	return observe.NewMatrix(all)
}

func matrixAs(t *testing.T, write func(io.Writer, observe.Measure) error, u observe.Measure) string {
	var text strings.Builder
	require.NoError(t, write(&text, u))
	return text.String()
}

// heatMap is what a test looks at in one.
type heatMap struct {
	Texts []string `xml:"text"`
	Cells []string `xml:"rect>title"`
}

func heatMapOf(t *testing.T, m *observe.Matrix) (h heatMap) {
	text := matrixAs(t, m.WriteSVG, observe.Bytes)
	assert.NotRegexp(t, `NaN|Inf|="-`, text)
	require.NoError(t, xml.Unmarshal([]byte(text), &h))
	return h
}

func TestAMatrixKeepsWorldsApartAndFindsPeersByName(t *testing.T) {
	named := func(name string) profile.Peer { return profile.Peer{Rank: profile.NoRank, Name: name} }
	profiles := []profile.Profile{
		profileOf("parents", 0, "parent", named("child"), 1),
		profileOf("parents", 0, "parent", named("child"), 2),
		profileOf("children", 0, "child", profile.Peer{Rank: 1}, 4),
		profileOf("", profile.NoRank, "db", named("parent"), 8),
	}
	m := observe.NewMatrix(profiles)
	assert.Equal(t, 2, m.Worlds)
	assert.Equal(t, "from/to,0,2:0,2:1,db\n0,0,3,0,0\n2:0,0,0,4,0\n2:1,0,0,0,0\ndb,8,0,0,0\n", matrixAs(t, m.WriteCSV, observe.Bytes))
	m = observe.NewMatrix(profiles, profile.Collective, profile.External)
	assert.Contains(t, matrixAs(t, m.WriteCSV, observe.Messages), "\n0,0,4,0,0\n")
}

func TestATableHasTotalsAndFitsAScreenAt128Ranks(t *testing.T) {
	assert.Equal(t, `Bytes from row to column
3KiB in all (external, internal, sent, fetched)

            0     1  total
      0     .  1KiB   1KiB
      1  2KiB     .   2KiB
  total  2KiB  1KiB   3KiB
`, matrixAs(t, ringMatrix(2).WriteTable, observe.Bytes))

	text := matrixAs(t, ringMatrix(128).WriteTable, observe.Bytes)
	assert.Less(t, strings.Count(text, "\n"), 30)
	assert.NotRegexp(t, `.{111}`, text)
	assert.Regexp(t, `\n +0\.\.15 +120KiB +16KiB +\.`, text)
	assert.Regexp(t, `messages\n +127 +0 +128KiB +1\n`, text)
}

func TestAHeatMapHasEveryPairAndABoundedSize(t *testing.T) {
	h := heatMapOf(t, ringMatrix(128))
	assert.Len(t, h.Cells, 128)
	assert.Contains(t, h.Cells, "127 to 0: 131072 bytes in 1 messages")
	assert.Len(t, heatMapOf(t, ringMatrix(1024)).Cells, 2*256)
	assert.Empty(t, heatMapOf(t, observe.NewMatrix(nil)).Cells)
	for _, bytes := range []uint64{0, 1, math.MaxUint64} {
		m := observe.NewMatrix([]profile.Profile{profileOf("", 0, "", profile.Peer{}, bytes)})
		assert.Len(t, heatMapOf(t, m).Cells, int(min(bytes, 1)))
	}
}

func TestNamesInAMatrixStayText(t *testing.T) {
	m := observe.NewMatrix([]profile.Profile{profileOf("", profile.NoRank, "=1+1\x1b[2J", profile.Peer{Rank: profile.NoRank, Name: "<script>&"}, 1)})
	assert.NotContains(t, matrixAs(t, m.WriteTable, observe.Bytes), "\x1b")
	assert.Contains(t, heatMapOf(t, m).Texts, `"<script>&"`)
	records, err := csv.NewReader(strings.NewReader(matrixAs(t, m.WriteCSV, observe.Bytes))).ReadAll()
	require.NoError(t, err)
	assert.Equal(t, []string{"from/to", `"<script>&"`, `"=1+1\x1b[2J"`}, records[0])
}
