//go:build !(cgo && linux && (amd64 || arm64))

package ofi

// No library loads in this build, so there is no function to call.

func call(uintptr, [9]uintptr) int { return -int(errNoSystem) }

func callData(_, _, _, _, _, _, _, _ uintptr) int { return -int(errNoSystem) }
