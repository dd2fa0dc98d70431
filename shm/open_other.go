//go:build !linux

package shm

import (
	"errors"

	"github.com/spindle-go/spindle/plugins"
)

func (plugin) Open(plugins.Env) (plugins.Transport, error) {
	return nil, errors.New("needs Linux, for sealed memfd segments")
}
