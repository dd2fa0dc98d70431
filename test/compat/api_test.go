package compat

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "write testdata/api.txt again")

const apiFile = "testdata/api.txt"

// compare returns what would break a program that was written against old, and what is new.
func compare(old, now listing) (breaks, additions []string) {
	for _, name := range slices.Sorted(maps.Keys(old)) {
		switch is, ok := now[name]; {
		case !ok:
			breaks = append(breaks, fmt.Sprintf("removed %s: %s", name, old[name]))
		case is != old[name]:
			breaks = append(breaks, fmt.Sprintf("changed %s: from %s to %s", name, old[name], is))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if _, ok := old[name]; !ok {
			additions = append(additions, fmt.Sprintf("added %s: %s", name, now[name]))
		}
	}
	return breaks, additions
}

func TestTheExportedAPIIsTheListedOne(t *testing.T) {
	text, err := os.ReadFile(apiFile)
	require.NoError(t, err)
	old, now := listing{}, listModule(t)
	for line := range strings.Lines(string(text)) {
		name, about, _ := strings.Cut(strings.TrimSpace(line), ": ")
		old[name] = about
	}
	breaks, additions := compare(old, now)
	if len(breaks) > 0 {
		t.Errorf("These break programs. Undo them or, if no release has the old form, delete its lines from %s:\n%s",
			apiFile, strings.Join(breaks, "\n"))
	}
	switch {
	case len(additions) == 0:
	case !*update:
		t.Errorf("These are new. If they are meant, run go test ./test/compat -update:\n%s", strings.Join(additions, "\n"))
	default:
		maps.Copy(now, old) // so that an update never hides a break
		var b strings.Builder
		for _, name := range slices.Sorted(maps.Keys(now)) {
			fmt.Fprintf(&b, "%s: %s\n", name, now[name])
		}
		require.NoError(t, os.WriteFile(apiFile, []byte(b.String()), 0o644))
	}
}

func TestTheListingTellsABreakFromAnAddition(t *testing.T) {
	list := func(source string) listing {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "", "package p;"+source, 0)
		require.NoError(t, err)
		pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
		require.NoError(t, err)
		l := listing{}
		l.addPackage(pkg)
		return l
	}
	for _, c := range []struct {
		old, now          string
		breaks, additions int
	}{
		{"func F(a int)  {}", "func F(b int) {}; func f() {}", 0, 0},
		{"func F(...int) {}", "func F([]int) {}", 1, 0},
		{"func F() {}", "func G() {}", 1, 1},
		{"const C = 1", "const C = 2", 1, 0},
		{"type T struct{ A int }", "type T struct{ A, B int }; func (T) M() {}", 0, 2},
		{"type T struct{ A int }", "type T struct{ A int; b []int }", 1, 0},
		{"type T int; func (T) M() {}", "type T int; func (*T) M() {}", 1, 0},
		{"type I interface{ M() }", "type I interface{ M(); N() }", 1, 1},
		{"type I interface{ m() }", "type I interface{ m(); N() }", 0, 1},
		{"type N interface{ int | uint }", "type N interface{ int }", 1, 0},
		{"type t struct{ A int }; type T = t", "type t struct{}; type T = t", 1, 0},
	} {
		breaks, additions := compare(list(c.old), list(c.now))
		assert.Len(t, breaks, c.breaks, c.now)
		assert.Len(t, additions, c.additions, c.now)
	}
}
