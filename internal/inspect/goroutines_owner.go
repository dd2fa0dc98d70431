package inspect

import (
	"path"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

const module = "github.com/spindle-go/spindle"

// owner is whose code a frame is.
type owner uint8

const (
	// neutral code works for whoever has called it, as the standard library does.
	neutral owner = iota
	// quiet code is neutral, and its own goroutines do nothing for the program.
	quiet
	library
	program
)

var (
	// ourPrograms use the library as any other program does.
	ourPrograms = []string{module + "/cmd", module + "/examples", module + "/test"}
	quietCode   = []string{"runtime", "context", "os/signal", "github.com/asynkron"}
	// ourImports are what the library's own goroutines run beside the standard library.
	ourImports = []string{
		"golang.org/x", "github.com/rs/zerolog", "github.com/cenkalti/backoff", "github.com/ebitengine/purego",
		"google.golang.org/protobuf", "go.opentelemetry.io", "github.com/orcaman/concurrent-map", "github.com/Workiva/go-datastructures",
	}
	// dotlessModules are those whose packages would pass for the standard library's.
	dotlessModules = sync.OnceValue(func() []string {
		paths := []string{"main", "command-line-arguments"}
		if build, ok := debug.ReadBuildInfo(); ok {
			for _, m := range append([]*debug.Module{&build.Main}, build.Deps...) {
				if dotless(m.Path) {
					paths = append(paths, m.Path)
				}
			}
		}
		return paths
	})
)

func dotless(importPath string) bool {
	first, _, _ := strings.Cut(importPath, "/")
	return !strings.Contains(first, ".")
}

func within(pkg string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool {
		rest, ok := strings.CutPrefix(pkg, root)
		return ok && (rest == "" || rest[0] == '/')
	})
}

func (f frame) pkg() string {
	folder, last := path.Split(f.function)
	name, _, _ := strings.Cut(last, ".")
	return folder + name
}

func (f frame) owner() owner {
	switch pkg := f.pkg(); {
	case strings.Contains(f.source, "_test.go:"), within(pkg, ourPrograms...):
		return program
	case within(pkg, module):
		return library
	case within(pkg, quietCode...):
		return quiet
	case within(pkg, ourImports...), dotless(pkg) && !within(pkg, dotlessModules()...):
		return neutral
	}
	return program
}

var shortener = strings.NewReplacer("(*", "", ")", "", "[...]", "", "-fm", "")

// classify works out whose goroutine it is, and which call of ours it is in.
func (g *goroutine) classify(frames []frame) {
	ours := false
	for _, f := range frames {
		switch f.owner() {
		case quiet:
			ours = ours || f.creator || f.pkg() == "context" // whose timers run on their own
		case library:
			ours = true
			if f.creator {
				break
			}
			if g.source == "" {
				g.function = shortener.Replace(path.Base(f.function))
			}
			g.inside = g.inside || !g.program
			g.awaiting = g.awaiting || f.function == module+"/internal/engine.(*Engine).await"
			g.looking = g.looking || within(f.pkg(), module+"/observe") || f.function == module+"/group.(*Group).Snapshots"
		case program:
			if g.program = true; g.function != "" && g.source == "" {
				g.source = f.source
			}
		}
	}
	// One that is nobody's may run the program's code later, as a web server's does.
	if !g.program && !ours {
		if g.program = true; len(frames) != 0 {
			g.heirOf = frames[len(frames)-1].parent
		}
	}
}
