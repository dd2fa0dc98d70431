package schema

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/internal/jobwire"
)

const sample = `# A farm
./master -n 9 "two words" '' a#b # a comment
-n 3 --env 'A=x y' -e B= \
  --dir work ./worker 'it'\''s' "\"\d\$" : é
`

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := []jobwire.Program{
		{Count: 1, Command: []jobwire.Text{"./master", "-n", "9", "two words", "", "a#b"}},
		{Count: 3, Command: []jobwire.Text{"./worker", "it's", `"\d$`, ":", "é"}, Env: []jobwire.Text{"A=x y", "B="}, Dir: "work"},
	}
	for name, text := range map[string]string{
		"plain":           sample,
		"CRLF":            strings.ReplaceAll(sample, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(sample, "\n", "\r"),
		"BOM":             "\ufeff" + sample,
		"blank lines":     "\n \t\n" + sample + "\n\n",
		"tabs":            strings.ReplaceAll(sample, " -", "\t\t-"),
		"no-break spaces": strings.ReplaceAll(sample, " -", "\u00a0-"),
		"trailing space":  strings.ReplaceAll(sample, "\n", " \t\n"),
		"no last newline": strings.TrimSuffix(sample, "\n"),
		"Latin-1 comment": "# caf\xe9\n" + sample,
	} {
		programs, err := parseFile("f", text)
		require.NoError(t, err, name)
		for i := range programs {
			programs[i].Origin = ""
		}
		assert.Equal(t, want, programs, name)
	}
}

func TestAWrongFileNamesItsLine(t *testing.T) {
	for line, want := range map[string]string{
		"-n x a":        `-n "x"`,
		"-n 0 a":        "want 1 to 4096",
		"-n 4096 a":     "4097 ranks",
		"-n 2":          "no program",
		"-n":            "needs an argument",
		"--tag a":       "unknown flag",
		"-h":            "takes -n",
		"-e A a":        "NAME=VALUE",
		"--dir '' a":    "--dir is empty",
		"a 'b":          "not closed",
		`a "b\`:         "not closed",
		`a \`:           "backslash",
		"4 a":           "-n 4",
		"A=1 a":         "--env",
		"a : -n 2 b":    "a line of its own",
		"a “b c”":       "does not quote",
		"a caf\xe9":     "UTF-8",
		"\xff\xfea\x00": "UTF-8",
	} {
		_, err := parseFile("f", "# first\r\nok\r\n\r\n"+line+"\r\n")
		assert.ErrorContains(t, err, "f:4: ", line)
		assert.ErrorContains(t, err, want, line)
	}
	_, err := parseFile("f", "# nothing\n")
	assert.ErrorContains(t, err, "f: no program")
	_, err = ReadFile("/dev/zero")
	assert.ErrorContains(t, err, "1 MiB at most")
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		if programs, err := parseFile("f", text); err != nil {
			assert.Regexp(t, `^f(:\d+)?: `, err.Error())
		} else {
			assert.NotEmpty(t, programs)
		}
	})
}
