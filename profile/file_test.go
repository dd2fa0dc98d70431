package profile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/profile"
)

func sample(name string) profile.Profile {
	peer, one := profile.Peer{Rank: profile.NoRank, Name: name}, profile.Count{Messages: 1, Bytes: 1 << 63}
	return profile.Profile{
		Header: profile.Header{Level: 2, Name: name, ID: "id", Rank: profile.NoRank, Start: time.Unix(1, 0).UTC(), End: time.Unix(2, 0).UTC()},
		Peers: []profile.Traffic{
			{Peer: profile.Peer{Rank: 3}, Internal: one, InternalSizes: profile.Histogram{64: 1}},
			{Peer: peer, External: one, ExternalSizes: profile.Histogram{64: 1}, Sent: one, Fetched: one, Collective: one},
		},
		Groups: []profile.Group{{Name: name, Members: []profile.Peer{peer, {Rank: 3}}, AllToOne: one}},
	}
}

func written(t testing.TB, p profile.Profile) string {
	var text strings.Builder
	require.NoError(t, p.Write(&text))
	return text.String()
}

func TestAnyNameSurvivesAFileAndPassesForNoRankOrRow(t *testing.T) {
	for _, name := range []string{"db-1", "", "7", "-1", " a b ", "a,b", `"q"`, "a\tb", "x\nE\t0\t1\t5 bytes\t1 msgs sent", "\x1b[2J", "größe", "(null)", profile.Others} {
		text := written(t, sample(name))
		assert.NotRegexp(t, `(?m)^[EISRC]\s+\d+\s|\x1b`, text)
		read, err := profile.Read(strings.NewReader(text + text))
		require.NoError(t, err, text)
		assert.Equal(t, []profile.Profile{sample(name), sample(name)}, read)
	}
}

func TestAFileIsReadAsEditorsAndGrepLeaveIt(t *testing.T) {
	text := written(t, sample("a"))
	read, err := profile.Read(strings.NewReader("\ufeff" + strings.TrimSpace(strings.ReplaceAll(text, "\n", "\t \r\n\r\n"))))
	require.NoError(t, err)
	assert.Equal(t, []profile.Profile{sample("a")}, read)

	read, err = profile.Read(strings.NewReader("E\t0\t1\t5 bytes\t1 msgs sent\nE\t1\t0\t6 bytes\t2 msgs sent\n"))
	require.NoError(t, err)
	require.Len(t, read, 2)
	assert.Equal(t, profile.Count{Messages: 2, Bytes: 6}, with(read[1], profile.Peer{Rank: 0}).External)
}

func TestAWrongFileNamesItsLine(t *testing.T) {
	const head, row = "# POINT TO POINT\n", "E\t0\t1\t5 bytes\t1 msgs sent"
	for text, want := range map[string]string{
		"":                                    "no traffic profile",
		"\x7fELF\x00":                         `line 1: "\x7fELF\x00" is no row`,
		"# POINT TO POINT\r" + row:            "line 1: its lines end in a carriage return",
		head + "X\t0":                         `line 2: unknown row "X"`,
		head + "E\t0\t1\t5 bytes":             "line 2: the E row has 4 fields",
		"E\t0\t-4\t5 bytes\t1 msgs sent":      `line 1: "-4" is neither`,
		"E\t0\t1\t5.5 bytes\t1 msgs sent":     `line 1: "5.5 bytes" is not a whole number`,
		row + "\t1,2":                         "line 1: the histogram has 2 bins",
		row + "\t" + strings.Repeat("0,", 65): "line 1: bin 65",
		head + row + "\n" + row:               "line 3: a second E row from 0 to 1",
		head + row + "\nI\t2" + row[3:]:       "line 3: a row of 2 is in the profile of 0",
		head + row:                            "line 2: the profile is cut short",
		"D\tworld\tprocs: 0,1\n":              "line 1: the profile is cut short",
		"D\tworld\tprocs: 0,1\n" + row:        "line 2: want the group's O2A row",
		"A2A\t0\t0 bytes\t0 msgs sent":        "line 1: the A2A row follows no D row",
		`# spindle {"version":2,"rank":"a"}`:  "line 1: the profile has version 2",
		`# spindle {"version":1`:              "line 1: the header is damaged",
	} {
		_, err := profile.Read(strings.NewReader(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestFindTakesAFileANameOrAFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, file := range []string{"heat", "heat.10.prof", "heat.2.prof", "heat.job2.epoch1.0.prof", "heat.prof", "heat.x.0.prof", "a[1].0.prof"} {
		require.NoError(t, os.WriteFile(file, nil, 0o600))
	}
	for path, want := range map[string]string{
		"heat":      "heat.2.prof heat.10.prof heat.job2.epoch1.0.prof",
		"heat.prof": "heat.prof",
		"a[1]":      "a[1].0.prof",
		".":         "heat.prof a[1].0.prof heat.2.prof heat.10.prof heat.x.0.prof heat.job2.epoch1.0.prof",
	} {
		files, err := profile.Find(path)
		require.NoError(t, err)
		assert.Equal(t, strings.Fields(want), files)
	}
	for path, want := range map[string]string{"hea": "no hea.RANK.prof", t.TempDir(): "has no *.prof", filepath.Join("absent", "x"): "absent"} {
		_, err := profile.Find(path)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzWhatIsReadCanBeWrittenAndReadAgain(f *testing.F) {
	f.Add(written(f, sample("a b")))
	f.Fuzz(func(t *testing.T, text string) {
		profiles, _ := profile.Read(strings.NewReader(text))
		for _, p := range profiles {
			_, err := profile.Read(strings.NewReader(written(t, p)))
			require.NoError(t, err)
		}
	})
}
