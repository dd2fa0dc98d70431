//go:build cgo && linux && (amd64 || arm64)

package cuda

import "github.com/spindle-go/spindle/cuda/internal/cu"

func load(name string) (library, error) {
	l, err := cu.Load(name)
	if err != nil {
		return library{}, err
	}
	return library{count: l.Count, open: func(ordinal int) (*Device, error) {
		gpu, err := l.Open(ordinal)
		if err != nil {
			return nil, err
		}
		return newDevice(gpu, ordinal, gpu.Name())
	}}, nil
}
