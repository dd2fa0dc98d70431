//go:build !(cgo && linux && (amd64 || arm64))

package native

// Supported reports whether this build can load a library.
const Supported = false

// Load fails in this build.
func Load(string) (*Library, error) { return nil, ErrUnsupported }

// Symbol fails in this build.
func (*Library) Symbol(string) (uintptr, error) { return 0, ErrUnsupported }

// SetDefault does nothing in this build.
func SetDefault(_, _ string) {}

// Guard runs f.
func Guard(f func()) { f() }
