// Package fabric is the plugin that carries frames over libfabric, and so over the
// networks that it has providers for: EFA, Slingshot, Omni-Path and others. A blank
// import adds it.
//
// The library is loaded at run time, and only when it is needed. Each link has a
// reliable datagram endpoint and a domain of its own, and uses the provider's reads
// and writes for large messages and windows. Its traffic is not encrypted.
package fabric

import (
	"fmt"
	"strings"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/internal/native"
)

func init() { plugins.Register(Plugin()) }

const (
	defaultLibrary = "libfabric.so.1"
	advice         = "install libfabric (Debian: libfabric1), or set SPINDLE_FABRIC_LIBRARY"

	softwarePriority, hardwarePriority = 6, 40
)

// Plugin returns the plugin, which importing this package also registers.
func Plugin() plugins.Plugin { return plugin{} }

type plugin struct{}

func (plugin) Info() plugins.Info {
	return plugins.Info{
		Name:       "fabric",
		Summary:    "libfabric: EFA, Slingshot, Omni-Path and other networks",
		Priority:   softwarePriority,
		EagerLimit: 64 << 10,
	}
}

func (plugin) Options() []plugins.Option {
	text := func(value string) bool { return !strings.ContainsRune(value, 0) }
	return []plugins.Option{
		{Name: "provider", Help: "The provider of libfabric to use.", Want: "a name such as efa or verbs;ofi_rxm", Default: "that of the host's card, else tcp;ofi_rxm", Valid: text},
		{Name: "domain", Help: "The provider's device or interface.", Want: "a domain that fi_info lists", Default: "that of the handshake's address, else the first", Valid: text},
		{Name: "library", Help: "The libfabric to load.", Want: "a file name or path", Default: defaultLibrary, Valid: text},
	}
}

func (plugin) Open(env plugins.Env) (plugins.Transport, error) {
	t := &transport{
		log: env.Logger, chosen: env.Chosen, cards: cards("/sys/class"),
		provider: env.Options["provider"], domain: env.Options["domain"], path: env.Options["library"],
	}
	if !native.Supported {
		return nil, native.ErrUnsupported
	}
	if t.provider == "" && t.domain == "" && t.path == "" && len(t.cards) == 0 {
		// Loading takes a good part of a second, and most nodes never need it.
		if err := native.Find(defaultLibrary); err != nil {
			return nil, fmt.Errorf("%w: %s", err, advice)
		}
		return t, nil
	}
	if err := t.prepare(); err != nil {
		return nil, err
	}
	return t, nil
}
