package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spindle-go/spindle/internal/tracefile"
)

// Run is the files of a folder that belong together: those of nodes that were connected,
// directly or through others, that one `spindle run` started, or that were open in one
// process at the same time.
type Run struct {
	// Start is its first node's, by that one's own clock, and Program what that one ran.
	Start   time.Time
	Program string
	// Files are names in the folder.
	Files []string

	dir      string
	idle     bool     // none of its nodes has recorded an event
	warnings []string // of the folder's files that are in no run
}

// Load reads the folder's latest run, passing over those in which nothing happened. Its
// nodes may still be writing. What is damaged or left out is told in Warnings; an error
// means that nothing could be read.
func Load(dir string) (*Trace, error) {
	runs, err := Runs(dir)
	if err != nil {
		return nil, err
	}
	chosen := len(runs) - 1
	for i, r := range runs {
		if !r.idle {
			chosen = i
		}
	}
	t, err := runs[chosen].Load()
	if err == nil && len(runs) > 1 {
		t.Warnings = append(t.Warnings, fmt.Sprintf("the folder has %d runs, and this is number %d; `spindle trace --list` shows them", len(runs), chosen+1))
	}
	return t, err
}

// Runs lists a folder's runs, the oldest first. It fails if there is none.
func Runs(dir string) ([]Run, error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("trace: %q is not a folder: give the one that SPINDLE_TRACE named", dir)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("trace: %w", err)
	}
	var files []outline
	var warnings []string
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), tracefile.Suffix) {
			continue
		}
		if o, err := readOutline(dir, entry.Name()); err != nil {
			warnings = append(warnings, leftOut(entry.Name(), err))
		} else {
			files = append(files, o)
		}
	}
	if len(files) == 0 {
		return nil, nothingIn(dir, warnings)
	}
	slices.SortStableFunc(files, func(a, b outline) int { return cmp.Compare(a.node.Start, b.node.Start) })

	var runs []Run
	index, kin := map[string]int{}, relate(files)
	for _, f := range files {
		root := kin.root(f.node.ID)
		i, known := index[root]
		if !known {
			i, index[root] = len(runs), len(runs)
			runs = append(runs, Run{Start: time.Unix(0, f.node.Start), Program: f.node.Program, dir: dir, idle: true, warnings: warnings})
		}
		runs[i].Files, runs[i].idle = append(runs[i].Files, f.name), runs[i].idle && f.idle
	}
	return runs, nil
}

func leftOut(name string, err error) string { return fmt.Sprintf("%q is left out: %v", name, err) }

func nothingIn(dir string, warnings []string) error {
	if len(warnings) == 0 {
		return fmt.Errorf("trace: %q has no %s file: run the program with SPINDLE_TRACE set to that folder", dir, tracefile.Suffix)
	}
	return fmt.Errorf("trace: no file in %q can be read: %s", dir, strings.Join(warnings[:min(len(warnings), 3)], "; "))
}

// source is an open trace file.
type source struct {
	*tracefile.Reader
	file *os.File
	live bool
}

func open(dir, name string) (source, error) {
	path := filepath.Join(dir, name)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return source{}, errors.New("it is not a plain file") // opening a pipe would wait
	}
	file, err := os.Open(path)
	if err != nil {
		return source{}, err
	}
	s := source{file: file}
	info, err := file.Stat()
	if err == nil {
		s.Reader, err = tracefile.NewReader(file, info.Size())
	}
	if err != nil {
		file.Close()
		return source{}, err
	}
	s.live = tracefile.Held(file)
	return s, nil
}

// outline is what a file's notes say of the run that it belongs to.
type outline struct {
	name   string
	node   tracefile.Node
	peers  []string
	closed int64 // since 1970
	idle   bool
}

func readOutline(dir, name string) (outline, error) {
	s, err := open(dir, name)
	if err != nil {
		return outline{}, err
	}
	defer s.file.Close()
	o := outline{name: name, node: s.Node, closed: math.MaxInt64}
	_ = s.Read(func(n tracefile.Note) { // damage is reported when the run is loaded
		if n.Peer != nil && n.Peer.ID != "" {
			o.peers = append(o.peers, n.Peer.ID)
		}
		if n.Closed != nil {
			o.closed = s.Node.Start + *n.Closed
		}
	}, nil)
	o.idle = !s.HasEvents
	return o, nil
}

// kinship is a union-find forest of node IDs: each maps to its parent, and a root to nothing.
type kinship map[string]string

func (k kinship) root(id string) string {
	root := id
	for k[root] != "" {
		root = k[root]
	}
	for id != root {
		id, k[id] = k[id], root
	}
	return root
}

func (k kinship) join(a, b string) {
	if a, b = k.root(a), k.root(b); a != b {
		k[a] = b
	}
}

// relate takes files in the order of their starts. A group's ID is no evidence, since a
// program may give the same one in every run.
func relate(files []outline) kinship {
	kin, jobs, longest := kinship{}, map[string]string{}, map[string]outline{}
	for _, f := range files {
		for _, peer := range f.peers {
			kin.join(peer, f.node.ID)
		}
		if job := f.node.Job; job != "" {
			jobs[job] = cmp.Or(jobs[job], f.node.ID)
			kin.join(jobs[job], f.node.ID)
		}
		other := longest[f.node.Process]
		if other.closed > f.node.Start {
			kin.join(other.node.ID, f.node.ID)
		}
		if f.closed > other.closed && f.node.Process != "" {
			longest[f.node.Process] = f
		}
	}
	return kin
}
