//go:build !(cgo && linux && (amd64 || arm64))

package ucx

import (
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/internal/native"
)

func (plugin) Open(plugins.Env) (plugins.Transport, error) { return nil, native.ErrUnsupported }
