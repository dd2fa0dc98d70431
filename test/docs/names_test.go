package docs

import (
	"context"
	"errors"
	"fmt"
	"go/types"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryRelativeLinkResolves(t *testing.T) {
	for name, p := range pages() {
		for _, link := range p.links {
			assert.NoError(t, checkLink(name, link), name)
		}
	}
	assert.Error(t, checkLink("README.md", "docs/absent.md"))
	assert.Error(t, checkLink("README.md", "#absent"))
}

func checkLink(from, link string) error {
	u, err := url.Parse(link)
	if err != nil || u.IsAbs() {
		return err
	}
	target := from
	if u.Path != "" {
		target = path.Join(path.Dir(from), u.Path)
	}
	if p := pages()[target]; p != nil && u.Fragment != "" && !p.anchors[u.Fragment] {
		return fmt.Errorf("%s has no heading for #%s", target, u.Fragment)
	}
	return checkPath(target)
}

func TestEveryNameInACodeSpanExists(t *testing.T) {
	l, err := compiled()
	require.NoError(t, err)
	l.Lock()
	defer l.Unlock()
	scopes := map[string]*types.Scope{}
	for name := range publicPackages() {
		p, err := l.Import(importPaths()[name])
		require.NoError(t, err)
		scopes[name] = p.Scope()
	}
	for name, p := range pages() {
		for _, span := range p.spans {
			if !slices.ContainsFunc(notOurs[name], func(other string) bool { return strings.HasPrefix(span, other) }) {
				assert.NoError(t, errors.Join(checkGoName(scopes, span), checkVariables(span)), name)
			}
		}
	}
	for _, span := range []string{"spindle.Absent", "Conn.Absent(ctx)", "*rpc.Server.Absent"} {
		assert.Error(t, checkGoName(scopes, span), span)
	}
}

// notOurs lists, by page, how code spans begin that are meant to name what we lack.
var notOurs = map[string][]string{
	"docs/remote.md":   {"remote.NewRemote"},
	"docs/settings.md": {"SPINDLE_INSECURE"},
}

var goName = regexp.MustCompile(`^[*&]?(?:([a-z]+)\.)?([A-Z]\w*)(?:\.([A-Z]\w*))?`)

// checkGoName looks up pkg.Name, pkg.Type.Member and Type.Member. It passes
// over a span whose package, or else whose type, is none of ours.
func checkGoName(scopes map[string]*types.Scope, span string) error {
	m := goName.FindStringSubmatch(span)
	if m == nil {
		return nil
	}
	pkg, name, member := m[1], m[2], m[3]
	ours := scopes[pkg] != nil
	for other, scope := range scopes {
		object := scope.Lookup(name)
		if object == nil || pkg != "" && pkg != other {
			continue
		}
		if found, _, _ := types.LookupFieldOrMethod(object.Type(), true, nil, member); found != nil || member == "" {
			return nil
		}
		ours = true
	}
	if ours {
		return fmt.Errorf("%s does not exist", m[0])
	}
	return nil
}

var variable = regexp.MustCompile(`\bSPINDLE_[A-Z0-9_]*[A-Z0-9]\b`)

// variables are the settings that the program lists, and the others that code spells out.
var variables = sync.OnceValues(func() ([]string, error) {
	settings, err := runSpindle(context.Background(), bin, []string{"SPINDLE_PLUGINS=tcp"}, "info", "--json")
	code := sources(func(name string) bool { return !strings.HasSuffix(name, "_test.go") })
	return variable.FindAllString(settings+code, -1), err
})

func checkVariables(text string) error {
	for _, name := range variable.FindAllString(text, -1) {
		known, err := variables()
		if err != nil {
			return err
		}
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no variable %s", name)
		}
	}
	return nil
}

var checkedExample = regexp.MustCompile(`(?m)^func Example\w*\(\) \{\n(?:(?:\t.*)?\n)*?\t// (?:Unordered o|O)utput:`)

func TestEveryPublicPackageHasAnExampleWithOutput(t *testing.T) {
	for _, dir := range publicPackages() {
		tests := must(fs.Glob(repository, path.Join(dir, "*_test.go")))
		source := sources(func(name string) bool { return slices.Contains(tests, name) })
		assert.True(t, checkedExample.MatchString(source), "%s has none", dir)
	}
}
