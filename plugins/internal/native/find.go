package native

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// ErrUnsupported is the answer of a build that cannot load a library.
var ErrUnsupported = errors.New("this program cannot load C libraries: build it with CGO_ENABLED=1, for Linux on amd64 or arm64")

// Find reports whether Load is likely to find the library with that file name or
// path, by a look at the loader's usual places. It runs none of the library's code,
// whose constructors may take a good part of a second.
func Find(name string) error {
	if !Supported {
		return ErrUnsupported
	}
	paths := []string{name}
	if !strings.Contains(name, "/") {
		cache, _ := os.ReadFile("/etc/ld.so.cache") // not every system has one
		paths = append(usualPaths(name), cachedPaths(cache, name)...)
	}
	if slices.ContainsFunc(paths, loadable) {
		return nil
	}
	return fmt.Errorf("%s is not installed for %s", name, runtime.GOARCH)
}

func usualPaths(name string) []string {
	paths := append(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), "/lib", "/lib64", "/usr/lib", "/usr/lib64",
		"/usr/lib/"+machines[runtime.GOARCH].folder)
	for i, folder := range paths {
		paths[i] = filepath.Join(folder, name)
	}
	return paths
}

// cachedPaths reads the loader's cache. Every format of it holds the paths as C
// strings, those of all architectures alike.
func cachedPaths(cache []byte, name string) (paths []string) {
	suffix := []byte("/" + name)
	for text := range bytes.SplitSeq(cache, []byte{0}) {
		if bytes.HasSuffix(text, suffix) {
			paths = append(paths, string(text))
		}
	}
	return paths
}

// machines has ELF's number for each architecture, and Debian's folder.
var machines = map[string]struct {
	number uint16
	folder string
}{"amd64": {62, "x86_64-linux-gnu"}, "arm64": {183, "aarch64-linux-gnu"}}

// An ELF file of 64 bits, little-endian, begins with elfMagic.
const elfMagic, machineAt = "\x7fELF\x02\x01", 18

// loadable reports whether path is an ELF file for this program's architecture.
func loadable(path string) bool {
	// Opening a pipe would block.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head := make([]byte, machineAt+2)
	_, err = io.ReadFull(f, head)
	return err == nil && bytes.HasPrefix(head, []byte(elfMagic)) &&
		binary.LittleEndian.Uint16(head[machineAt:]) == machines[runtime.GOARCH].number
}
