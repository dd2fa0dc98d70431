package docs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/spindle-go/spindle/plugins/fault"
	"github.com/spindle-go/spindle/profile"
)

// checkExcerpt ignores indentation and blank lines.
func checkExcerpt(text, file string) error {
	source, err := fs.ReadFile(repository, file)
	if err != nil {
		return err
	}
	rest := squeeze(string(source))
	for part := range strings.SplitSeq(squeeze(text), "// ...") {
		var found bool
		if _, rest, found = strings.Cut(rest, strings.TrimSpace(part)); !found {
			return fmt.Errorf("%s lacks %q, or has it earlier", file, part)
		}
	}
	return nil
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

// varying lists what may differ between two runs: a sample's text, and what then matches.
var varying = []struct{ sample, real string }{
	{`\bon \w+\)`, `on \S+\)`},                                  // a host
	{`/src/spindle/`, `\S*`},                                    // the checkout
	{`\b[\d.]+(?:[KMG]i)?B\b`, `[\d.]+(?:[KMG]i)?B`},            // a size in a table
	{`\b\d[\d.]*(?:[nµm]?s)\b`, `(?:\d[\d.]*(?:[nµm]?s|m|h))+`}, // a duration
	{`\d{4,}`, `\d+`},                                           // an id
}

var variation = func() *regexp.Regexp {
	var groups []string
	for _, v := range varying {
		groups = append(groups, "("+v.sample+")")
	}
	return regexp.MustCompile(strings.Join(groups, "|"))
}()

// likeness matches the outputs of which text is a sample.
func likeness(text string) *regexp.Regexp {
	pattern, done := "", 0
	for _, m := range variation.FindAllStringSubmatchIndex(text, -1) {
		for i, v := range varying {
			if m[2+2*i] >= 0 {
				pattern, done = pattern+regexp.QuoteMeta(text[done:m[0]])+v.real, m[1]
			}
		}
	}
	return regexp.MustCompile(pattern + regexp.QuoteMeta(text[done:]))
}

func checkOutput(ctx context.Context, b block, command, dir string) error {
	var typed, sample string
	for line := range strings.Lines(b.text) {
		if input, ok := strings.CutPrefix(line, "$ "); ok && b.language == "console" {
			typed += input
		} else {
			sample += line
		}
	}
	if _, err := readShell(ctx, typed, dir); err != nil {
		return err
	}
	// What a command prints as it fails is a sample too.
	got, err := runScript(ctx, dir, command)
	if !likeness(squeeze(sample)).MatchString(squeeze(got)) {
		return errors.Join(fmt.Errorf("%q does not print the block, but:\n%s", command, got), err)
	}
	return nil
}

func checkFormat(ctx context.Context, format, text, dir string) (err error) {
	switch format {
	case "faults":
		_, _, err = fault.Parse(text)
	case "schema":
		file := filepath.Join(dir, "block.schema")
		if err = os.WriteFile(file, []byte(text), 0o600); err == nil {
			_, err = runSpindle(ctx, dir, []string{"DOCS_PARSE=schema", "DOCS_FILE=" + file})
		}
	case "profile":
		_, err = profile.Read(strings.NewReader(fillProfile(text)))
	default:
		err = fmt.Errorf("unknown format %q: want faults, schema or profile", format)
	}
	return err
}

var cutHistogram = regexp.MustCompile(`(\d+,)+…`)

// fillProfile puts back the times and empty bins that a page leaves out.
func fillProfile(text string) string {
	text = strings.ReplaceAll(text, `"…"`, `"2026-01-01T00:00:00Z"`)
	return cutHistogram.ReplaceAllStringFunc(text, func(bins string) string {
		return strings.TrimSuffix(bins, ",…") + strings.Repeat(",0", profile.Bins-strings.Count(bins, ","))
	})
}

// checkData takes any number of documents.
func checkData(b block) error {
	decode := json.NewDecoder(strings.NewReader(b.text)).Decode
	if b.language == "yaml" {
		decode = yaml.NewDecoder(strings.NewReader(b.text)).Decode
	}
	for {
		var document any
		if err := decode(&document); errors.Is(err, io.EOF) {
			return checkVariables(b.text)
		} else if err != nil {
			return err
		}
	}
}
