//go:build !(cgo && linux && (amd64 || arm64))

package ibv

import (
	"errors"
	"runtime"

	"golang.org/x/sys/unix"
)

// errUnsupported says why this build cannot call the library. Open returns it,
// so the functions below are never reached.
var errUnsupported = func() error {
	if runtime.GOOS == "linux" && (runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64") {
		return errors.New("this program was built without cgo, which loads libibverbs: build it with CGO_ENABLED=1")
	}
	return errors.New("RDMA needs Linux on amd64 or arm64, and this is " + runtime.GOOS + " on " + runtime.GOARCH)
}()

func dlopen(string) (func(string) uintptr, error) { return nil, errUnsupported }
func call(uintptr, ...argument) (uintptr, error)  { panic(errUnsupported) }
func peek[T any](uintptr) T                       { panic(errUnsupported) }
func post(_, _, _ uintptr) int                    { panic(errUnsupported) }
func poll(_, _ uintptr, _ []Completion) int       { panic(errUnsupported) }
func direct(_, _, _ uintptr) int32                { panic(errUnsupported) }
func event(_, _ uintptr) unix.Errno               { panic(errUnsupported) }
