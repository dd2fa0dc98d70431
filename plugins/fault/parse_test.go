package fault_test

import (
	"os"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins/fault"
)

func sample(t testing.TB) string {
	text, err := os.ReadFile("testdata/rules.txt")
	require.NoError(t, err)
	return string(text)
}

func TestRulesAreReadHoweverTheyWereTypedAndSaved(t *testing.T) {
	want := []fault.Rule{
		{Kind: fault.Delay, Peer: "db-*", Delay: 20 * time.Millisecond, Jitter: 5 * time.Millisecond},
		{Kind: fault.Bandwidth, Plugin: "tcp", Direction: fault.Out, Rate: 3 << 19},
		{Kind: fault.Partition, Peer: "Web 1", Start: 2 * time.Second, Duration: time.Second / 2, Every: 10 * time.Second, Probability: 0.25},
		{Kind: fault.Cut, After: 64 << 10, Times: 3},
		{Kind: fault.Refuse, Peer: "job#7"},
	}
	text := sample(t)
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }
	for name, variant := range map[string]string{
		"as it is":        text,
		"CRLF":            swap("\n", "\r\n"),
		"CR":              swap("\n", "\r"),
		"BOM":             "\ufeff" + text,
		"no last newline": strings.TrimSpace(text),
		"tabs":            swap("Web 1", "Web 1", " ", "\t"),
		"no-break spaces": swap("Web 1", "Web 1", " ", "\u00a0"),
		"loose":           swap("=", " = ", "\n", " \n\n  "),
		"case":            swap("seed", "Seed", "delay", "DELAY", "ms", "MS", "=out", "=Out", "tcp", "TCP", "KiB", "kib"),
		"other spellings": swap(`"`, "'", "0.25", "25%", "seed ", "seed=", "MiB/s", "M"),
	} {
		rules, seed, err := fault.Parse(variant)
		require.NoError(t, err, name)
		assert.Equal(t, want, rules, name)
		assert.EqualValues(t, 42, seed, name)
	}
}

func TestABadLineIsNamedWithWhatIsWanted(t *testing.T) {
	for line, want := range map[string]string{
		"drop":                       `unknown kind "drop": want seed, delay`,
		"delay 5ms":                  `"5ms": want name=value`,
		"delay delay=5":              "with its unit",
		"delay":                      "needs a delay",
		"delay delay=-1s":            "from 0 to",
		"stall delay=1s":             "takes no delay",
		"stall for=1s":               "unknown field",
		"stall peer=":                "no value",
		"stall peer= start=1s":       "no value",
		"stall peer=a, start=1s":     "no commas",
		"stall peer=[":               "syntax error in pattern",
		`stall peer="a`:              "quotes",
		"stall peer=“a”":             "quotes",
		"stall peer=a peer=b":        "given twice",
		"stall direction=up":         "out, in or both",
		"stall duration=0s":          "more than 0",
		"stall duration=2s every=1s": "no less than the duration",
		"stall after=1k":             "takes no after",
		"stall plugin=t_p":           "plugin name",
		"bandwidth":                  "needs a rate",
		"bandwidth rate=10Mb/s":      "not bits",
		"cut after=2s":               "not a size",
		"cut direction=in":           "takes no direction",
		"cut times=0":                "more than 0",
		"corrupt probability=0":      "more than 0",
		"corrupt probability=25":     "at most 1",
		"corrupt probability=NaN":    "at most 1",
		"corrupt probability=0,5":    "decimal point",
		"seed":                       "seed 42",
		"seed 1 2":                   "seed 42",
		"= 1":                        "want name=value",
	} {
		_, _, err := fault.Parse("# rules\r\nstall\r\n" + line)
		assert.ErrorContains(t, err, "line 3: ", line)
		assert.ErrorContains(t, err, want, line)
	}
	_, _, err := fault.Parse("\xff\xfec\x00u\x00t\x00")
	assert.ErrorContains(t, err, "save it as UTF-8")
}

func FuzzParseGivesValidRulesOrAPrintableError(f *testing.F) {
	f.Add(sample(f))
	f.Add("cut \x1b[2J=1")
	f.Fuzz(func(t *testing.T, text string) {
		rules, _, err := fault.Parse(text)
		if err != nil {
			require.False(t, strings.ContainsFunc(err.Error(), unicode.IsControl), "%q", err)
		}
		require.NoError(t, fault.New(0).Set(rules...))
	})
}
