package docs

import (
	"context"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// foreign lists the packages that a fragment may use without an import, beside ours.
var foreign = strings.Fields(`bufio bytes context crypto/tls crypto/x509 encoding/binary encoding/json errors
	fmt io log net net/http os os/signal slices strings sync sync/atomic syscall testing time unsafe
	github.com/asynkron/protoactor-go/actor github.com/prometheus/client_golang/prometheus
	google.golang.org/grpc github.com/nats-io/nats.go`)

// elsewhere names the module that requires a package which ours does not.
var elsewhere = map[string]string{"google.golang.org/grpc": "examples/grpc", "github.com/nats-io/nats.go": "test/peers"}

var notPublic = regexp.MustCompile(`^(cmd|examples|test)(/|$)|(^|/)internal(/|$)`)

// publicPackages gives the folder of each package that users may import, by its name.
var publicPackages = sync.OnceValue(func() map[string]string {
	folders := map[string]string{}
	for _, name := range files() {
		if dir := path.Dir(name); path.Ext(name) == ".go" && !notPublic.MatchString(dir) {
			folders[path.Base(path.Join(module, dir))] = dir
		}
	}
	return folders
})

// importPaths gives the path for each package name that needs no import.
var importPaths = sync.OnceValue(func() map[string]string {
	paths := map[string]string{}
	for _, p := range foreign {
		paths[strings.TrimSuffix(path.Base(p), ".go")] = p
	}
	for name, dir := range publicPackages() {
		paths[name] = path.Join(module, dir)
	}
	return paths
})

// A library holds the compiler's export data, which makes a type check take
// milliseconds. Its user holds the lock.
type library struct {
	sync.Mutex
	types.Importer
	exports map[string]string // by import path
}

var compiled = sync.OnceValues(func() (*library, error) {
	l := &library{exports: map[string]string{}}
	l.Importer = importer.ForCompiler(token.NewFileSet(), "gc", l.open)
	var paths []string
	for _, p := range importPaths() {
		if elsewhere[p] == "" {
			paths = append(paths, p)
		}
	}
	return l, l.list(".", paths...)
})

func (l *library) list(dir string, paths ...string) error {
	args := append([]string{"list", "-buildvcs=false", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)
	out, err := stdout(command(context.Background(), filepath.Join(root, dir), "go", args...))
	for line := range strings.Lines(out) {
		importPath, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		l.exports[importPath] = file
	}
	return err
}

// fetch compiles a package unless it is there already.
func (l *library) fetch(importPath string) error {
	if _, ok := l.exports[importPath]; ok {
		return nil
	}
	dir := "."
	for prefix, other := range elsewhere {
		if strings.HasPrefix(importPath, prefix) {
			dir = other
		}
	}
	// A module's archive leaves out the modules within it, and a user may be offline.
	err := l.list(dir, importPath)
	if err != nil && dir != "." {
		return missing(err)
	}
	return err
}

func (l *library) open(importPath string) (io.ReadCloser, error) {
	return os.Open(l.exports[importPath])
}
