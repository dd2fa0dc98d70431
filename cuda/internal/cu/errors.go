//go:build cgo && linux && (amd64 || arm64)

package cu

import (
	"cmp"
	"fmt"
)

// Values of CUresult.
const (
	codeStubLibrary    = 34
	codeNoDevice       = 100
	codeNotReady       = 600
	codeDriverMismatch = 803
)

const installDriver = "install NVIDIA's driver, which brings " + Soname + " (on Debian, nvidia-driver and libcuda1), or start the container with its GPUs"

var advice = map[int]string{
	codeStubLibrary:    "the library that was found is the toolkit's stub: " + installDriver,
	codeNoDevice:       "no GPU is visible: see nvidia-smi and CUDA_VISIBLE_DEVICES",
	codeDriverMismatch: Soname + " and the kernel's module are of different versions: reboot, or install both again",
}

// callError is a call of the driver's that failed.
type callError struct {
	call, name string
	code       int
}

func (e *callError) Error() string {
	text := fmt.Sprintf("%s: %s (%d)", e.call, cmp.Or(e.name, "error"), e.code)
	if advice, ok := advice[e.code]; ok {
		text += ": " + advice
	}
	return text
}
