package launch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spindle-go/spindle/internal/jobwire"
)

// program is one that has been found.
type program struct {
	jobwire.Program
	path    string
	environ []string
}

// locate finds a program as a shell would in its folder and with its variables.
func locate(p jobwire.Program) (*program, error) {
	dir, err := filepath.Abs(string(p.Dir))
	if err == nil {
		_, err = os.Stat(dir + "/.")
	}
	if err != nil {
		return nil, fmt.Errorf("folder %q: %w", p.Dir, bare(err))
	}
	found := &program{Program: p, environ: slices.Concat(os.Environ(), []string{"PWD=" + dir}, jobwire.Convert[string](p.Env))}
	name := string(p.Command[0])
	within := func(path string) (string, error) {
		if !filepath.IsAbs(path) {
			path = dir + "/" + path
		}
		return exec.LookPath(path)
	}
	if strings.Contains(name, "/") {
		if found.path, err = within(name); err != nil && p.Dir != "" && !filepath.IsAbs(name) {
			return nil, fmt.Errorf("program %q in --dir %q: %w", name, p.Dir, bare(err))
		} else if err != nil {
			return nil, fmt.Errorf("program %q: %w", name, bare(err))
		}
		return found, nil
	}
	for _, folder := range filepath.SplitList(lookUp(found.environ, "PATH")) {
		if found.path, err = within(cmp.Or(folder, ".") + "/" + name); err == nil {
			return found, nil
		}
	}
	if _, err := within(name); err == nil {
		return nil, fmt.Errorf("program %q is not in PATH: write ./%s", name, name)
	}
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
		return nil, fmt.Errorf("program %q is not in PATH, and the file here is not executable: for a schema file, write --schema", name)
	}
	return nil, fmt.Errorf("program %q is not in PATH", name)
}

// lookUp gives the last value, as exec.Cmd does.
func lookUp(environ []string, name string) string {
	for _, pair := range slices.Backward(environ) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// bare drops the path that err would repeat.
func bare(err error) error {
	if wrapper, ok := errors.AsType[*exec.Error](err); ok {
		err = wrapper.Err
	}
	if wrapper, ok := errors.AsType[*fs.PathError](err); ok {
		err = wrapper.Err
	}
	return err
}
