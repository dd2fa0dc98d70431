package lifecycle

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryTestThatTheReliabilityPageNamesExists(t *testing.T) {
	const name = `((?:Test|Fuzz)[A-Z]\w*)`
	module, declaration := os.DirFS("../.."), regexp.MustCompile(`(?m)^func `+name+`\(`)
	exists := map[string]bool{}
	require.NoError(t, fs.WalkDir(module, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case !strings.HasSuffix(path, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(module, path)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			exists[string(match[1])] = true
		}
		return err
	}))

	page, err := fs.ReadFile(module, "docs/reliability.md")
	require.NoError(t, err)
	named := regexp.MustCompile(`\b`+name).FindAllString(string(page), -1)
	require.NotEmpty(t, named)
	for _, test := range named {
		assert.True(t, exists[test], "docs/reliability.md names %s, which does not exist", test)
	}
}
