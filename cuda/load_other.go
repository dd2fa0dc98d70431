//go:build !(cgo && linux && (amd64 || arm64))

package cuda

import (
	"errors"
	"runtime"
)

func load(string) (library, error) {
	if runtime.GOOS == "linux" && (runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64") {
		return library{}, errors.New("this program was built without cgo, which loads the driver: install a C compiler and build with CGO_ENABLED=1")
	}
	return library{}, errors.New("GPU memory needs Linux on amd64 or arm64, and this is " + runtime.GOOS + " on " + runtime.GOARCH)
}
