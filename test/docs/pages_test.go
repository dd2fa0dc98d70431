package docs

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

const module = "github.com/spindle-go/spindle"

var (
	root       = must(filepath.Abs("../.."))
	repository = os.DirFS(root)
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// files lists the repository, but for hidden folders and test data.
var files = sync.OnceValue(func() (all []string) {
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case !entry.IsDir():
			all = append(all, name)
		case name != "." && entry.Name()[0] == '.', entry.Name() == "testdata":
			return fs.SkipDir
		}
		return nil
	})
	return must(all, err)
})

func exists(name string) bool {
	_, err := fs.Stat(repository, path.Clean(name))
	return err == nil
}

// A page is a Markdown file, as GitHub reads it.
type page struct {
	path         string
	blocks       []block
	links, spans []string
	anchors      map[string]bool
}

// A block is a fenced one.
type block struct {
	page           string
	line           int // of the opening fence
	language, text string
	markers        map[string][]string
}

func (b block) marker(key string) (value string, ok bool) {
	values, ok := b.markers[key]
	return strings.Join(values, "\n"), ok
}

var pages = sync.OnceValue(func() map[string]*page {
	all := map[string]*page{}
	for _, name := range files() {
		if path.Ext(name) == ".md" {
			all[name] = parsePage(name, must(fs.ReadFile(repository, name)))
		}
	}
	return all
})

func parsePage(name string, source []byte) *page {
	p := &page{path: name, anchors: map[string]bool{}}
	tree := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	walk(tree, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			b := block{page: name, language: string(node.Language(source)), text: string(node.Lines().Value(source))}
			if node.Lines().Len() > 0 {
				b.line = bytes.Count(source[:node.Lines().At(0).Start], []byte("\n"))
			}
			b.markers = markersAbove(node, source)
			p.blocks = append(p.blocks, b)
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.CodeSpan:
			p.spans = append(p.spans, plainText(node, source))
		case *ast.Heading:
			p.addAnchor(plainText(node, source))
		}
	})
	return p
}

func walk(tree ast.Node, visit func(ast.Node)) {
	visit(tree)
	for child := tree.FirstChild(); child != nil; child = child.NextSibling() {
		walk(child, visit)
	}
}

func plainText(tree ast.Node, source []byte) (plain string) {
	walk(tree, func(node ast.Node) {
		if piece, ok := node.(*ast.Text); ok {
			plain += string(piece.Value(source))
		}
	})
	return plain
}

var markerLine = regexp.MustCompile(`^\s*<!-- ([a-z ]+)(?:: (.*))? -->\s*$`)

func markersAbove(node ast.Node, source []byte) map[string][]string {
	markers := map[string][]string{}
	for node = node.PreviousSibling(); node != nil && node.Kind() == ast.KindHTMLBlock; node = node.PreviousSibling() {
		if m := markerLine.FindStringSubmatch(string(node.Lines().Value(source))); m != nil {
			markers[m[1]] = append([]string{m[2]}, markers[m[1]]...)
		}
	}
	return markers
}

var notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)

func (p *page) addAnchor(heading string) {
	first := strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := first
	for n := 1; p.anchors[anchor]; n++ {
		anchor = first + "-" + strconv.Itoa(n)
	}
	p.anchors[anchor] = true
}
