package profile

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// Find returns the files that a path stands for: itself if it is a file, every *.prof in a
// folder, or those that SPINDLE_PROFILE=path makes. Finding none is an error.
func Find(path string) ([]string, error) {
	info, err := os.Stat(path)
	exists := err == nil
	if exists && info.Mode()&os.ModeType&^os.ModeDir != 0 { // such as a pipe
		return []string{path}, nil
	}
	// A NAME comes first, since it is often that of the program as well.
	dir, name := filepath.Split(path)
	files, err := list(dir, `^`+regexp.QuoteMeta(name)+`(\.(job|epoch|node)\d+)*\.\d+\.prof$`)
	switch {
	case len(files) != 0:
		return files, nil
	case exists && !info.IsDir():
		return []string{path}, nil
	case exists:
		if files, err = list(path, `\.prof$`); err == nil && len(files) == 0 {
			err = fmt.Errorf("the folder %s has no *.prof file", path)
		}
	case err == nil:
		err = fmt.Errorf("%s is no file or folder, and there is no %[1]s.RANK.prof", path)
	}
	return files, err
}

// list puts shorter names first, and so ranks in order and a job before those it has spawned.
func list(dir, pattern string) (files []string, err error) {
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(filepath.Clean(dir))
	for _, e := range entries {
		if !e.IsDir() && wanted.MatchString(e.Name()) {
			files = append(files, filepath.Join(dir, e.Name()))
		}
	}
	slices.SortStableFunc(files, func(a, b string) int { return len(a) - len(b) })
	return files, err
}
