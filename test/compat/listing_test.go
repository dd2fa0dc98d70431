package compat

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/spindle-go/spindle"

var notPublic = regexp.MustCompile(`/internal(/|$)|^` + regexp.QuoteMeta(module) + `/(cmd|examples|test)(/|$)`)

// A listing says, of each exported name, all that a program can depend on. The names of
// parameters are no part of that.
type listing map[string]string

// listModule reads the compiler's export data, which the tests' own build has left in the cache.
func listModule(t *testing.T) listing {
	goList := func(args ...string) []string {
		var stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
		cmd.Env, cmd.Stderr = append(os.Environ(), "GOOS=linux"), &stderr
		out, err := cmd.Output()
		require.NoError(t, err, stderr.String())
		return strings.Split(strings.TrimSpace(string(out)), "\n")
	}
	public := slices.DeleteFunc(goList(module+"/..."), notPublic.MatchString)
	exports := map[string]string{}
	for _, line := range goList(append([]string{"-export", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...) {
		name, file, _ := strings.Cut(line, " ")
		exports[name] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(name string) (io.ReadCloser, error) {
		return os.Open(exports[name])
	})
	l := listing{}
	for _, name := range public {
		pkg, err := packages.Import(name)
		require.NoError(t, err)
		l.addPackage(pkg)
	}
	return l
}

func shortName(pkg *types.Package) string {
	return strings.TrimPrefix(pkg.Path(), path.Dir(module)+"/")
}

func (l listing) addPackage(pkg *types.Package) {
	l[shortName(pkg)] = "package " + pkg.Name()
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		key := shortName(pkg) + "." + name
		switch obj := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			l[key] = fmt.Sprintf("const %s = %s", spell(obj.Type()), obj.Val().ExactString())
		case *types.Var:
			l[key] = "var " + spell(obj.Type())
		case *types.Func:
			l[key] = spell(obj.Type())
		case *types.TypeName:
			l.addType(key, obj)
		}
	}
}

func (l listing) addType(key string, obj *types.TypeName) {
	typ := types.Unalias(obj.Type())
	about := "type"
	if named, ok := typ.(*types.Named); ok {
		about += spellParameters(named.TypeParams())
	}
	if obj.IsAlias() {
		about += " = " + spell(typ)
	}
	switch under := typ.Underlying().(type) {
	case *types.Struct:
		about += " struct"
		if types.Comparable(typ) {
			about += ", comparable"
		}
		for i := range under.NumFields() {
			if f := under.Field(i); f.Exported() {
				kind := "field "
				if f.Embedded() {
					kind = "embedded "
				}
				l[key+"."+f.Name()] = strings.TrimSpace(kind + spell(f.Type()) + " " + under.Tag(i))
			}
		}
	case *types.Interface:
		if !under.IsMethodSet() {
			about += " " + spell(under)
			break
		}
		// A further method breaks those who implement it, unless nobody outside can.
		var names []string
		for m := range under.Methods() {
			names = append(names, m.Name())
		}
		if slices.ContainsFunc(names, func(name string) bool { return !token.IsExported(name) }) {
			names = []string{"(sealed)"}
		}
		about += " interface{" + strings.Join(names, ", ") + "}"
	default:
		about += " " + spell(under)
	}
	l[key] = about

	addMethods := func(kind string, receiver types.Type) {
		for m := range types.NewMethodSet(receiver).Methods() {
			if m.Obj().Exported() {
				l[key+"."+m.Obj().Name()] = kind + spell(m.Type())
			}
		}
	}
	addMethods("pointer method ", types.NewPointer(typ))
	addMethods("method ", typ)
}

func spell(typ types.Type) string {
	sig, ok := typ.(*types.Signature)
	if !ok {
		return types.TypeString(typ, shortName)
	}
	list := func(tuple *types.Tuple) (all []string) {
		for v := range tuple.Variables() {
			all = append(all, spell(v.Type()))
		}
		return all
	}
	in := list(sig.Params())
	if sig.Variadic() {
		in[len(in)-1] = "..." + strings.TrimPrefix(in[len(in)-1], "[]")
	}
	out := strings.Join(list(sig.Results()), ", ")
	if sig.Results().Len() > 1 {
		out = "(" + out + ")"
	}
	return strings.TrimSpace(fmt.Sprintf("func%s(%s) %s", spellParameters(sig.TypeParams()), strings.Join(in, ", "), out))
}

func spellParameters(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var all []string
	for p := range list.TypeParams() {
		all = append(all, p.Obj().Name()+" "+spell(p.Constraint()))
	}
	return "[" + strings.Join(all, ", ") + "]"
}
