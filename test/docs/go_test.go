package docs

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	packageClause  = regexp.MustCompile(`(?m)^package (\w+)`)
	leadingImports = regexp.MustCompile(`\A(?:\s*(?://.*|import \([^)]*\)|import .*)\n)*`)
	qualifier      = regexp.MustCompile(`\b([a-z]\w*)\.[A-Z]`)
	// A fragment shows how to get a value, and need not use it.
	unused = regexp.MustCompile(`^declared and not used|imported (as \w+ )?and not used$|^[\w.]+(\{.*\})? \((value|variable) of struct type .*\) is not used$`)
)

func checkGo(ctx context.Context, b block, dir string) (depth, error) {
	clause := packageClause.FindStringSubmatch(b.text)
	if clause == nil {
		return goTypeChecked, checkFragment(b)
	}
	if _, stays := b.marker("needs"); stays || clause[1] != "main" {
		file, err := parseGo(b.at(0) + b.text)
		if err != nil {
			return "", err
		}
		return goTypeChecked, typeCheck(nil, file)
	}
	return goRun, checkProgram(ctx, b, dir)
}

// at makes errors point into the page, for the text from this offset on.
func (b block) at(offset int) string {
	return fmt.Sprintf("//line %s:%d\n", b.page, b.line+1+strings.Count(b.text[:offset], "\n"))
}

var positions = token.NewFileSet()

func parseGo(source string) (*ast.File, error) {
	return parser.ParseFile(positions, "", source, parser.SkipObjectResolution)
}

// parseBare parses declarations that lack a package clause, and maybe imports.
func parseBare(source string) (*ast.File, error) {
	supplied := map[string]bool{}
	for _, m := range qualifier.FindAllStringSubmatch(source, -1) {
		if p := importPaths()[m[1]]; p != "" && !strings.Contains(source, strconv.Quote(p)) {
			supplied["import "+strconv.Quote(p)+"\n"] = true
		}
	}
	return parseGo("package page\n" + strings.Join(slices.Sorted(maps.Keys(supplied)), "") + source)
}

func checkFragment(b block) error {
	file, err := parseBare(b.at(0) + b.text)
	if err != nil { // then it is statements
		n := len(leadingImports.FindString(b.text))
		if file, err = parseBare(b.text[:n] + "func _() (_ error) {\n" + b.at(n) + b.text[n:] + "return\n}"); err != nil {
			return err
		}
	}
	all := []*ast.File{file}
	for _, name := range []string{strings.TrimSuffix(path.Base(b.page), ".md"), "common"} {
		name = "testdata/names/" + name + ".go.txt"
		source, err := os.ReadFile(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		names, bad := parseBare("//line " + name + ":1\n" + string(source))
		if err = errors.Join(err, bad); err != nil {
			return err
		}
		all = append(all, names)
	}
	// Of two declarations the first counts: the block's, else the page's.
	return typeCheck(func(e types.Error) bool {
		inNames := strings.HasSuffix(e.Fset.Position(e.Pos).Filename, ".go.txt")
		return unused.MatchString(e.Msg) || inNames && strings.Contains(e.Msg, "redeclared") || strings.Contains(e.Msg, "\tother declaration")
	}, all...)
}

func typeCheck(excused func(types.Error) bool, files ...*ast.File) error {
	l, err := compiled()
	if err != nil {
		return err
	}
	l.Lock()
	defer l.Unlock()
	for _, file := range files {
		for _, spec := range file.Imports {
			if err := l.fetch(must(strconv.Unquote(spec.Path.Value))); err != nil {
				return err
			}
		}
	}
	var found []error
	config := types.Config{Importer: l, Error: func(err error) {
		if e, ok := errors.AsType[types.Error](err); !ok || excused == nil || !excused(e) {
			found = append(found, err)
		}
	}}
	_, _ = config.Check("page", positions, files, nil) // its error is the first of all
	return errors.Join(found...)
}
