package native

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// ErrUnsupported is the answer of a build that cannot load a library.
var ErrUnsupported = errors.New("this program cannot load C libraries: build it with CGO_ENABLED=1, for Linux on amd64 or arm64")

// Find reports whether Load is likely to find the library with that file name, by
// a look at the loader's usual places. It runs none of the library's code, whose
// constructors may take a good part of a second.
func Find(name string) error {
	if !Supported {
		return ErrUnsupported
	}
	places := append(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), "/lib", "/lib64", "/usr/lib", "/usr/lib64",
		"/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu")
	for _, place := range places {
		if _, err := os.Stat(filepath.Join(place, name)); err == nil {
			return nil
		}
	}
	// Every format of the cache holds the paths as C strings.
	if cache, err := os.ReadFile("/etc/ld.so.cache"); err == nil && bytes.Contains(cache, []byte("/"+name+"\x00")) {
		return nil
	}
	return fmt.Errorf("%s is not installed", name)
}
