//go:build cgo && linux && (amd64 || arm64)

package ucx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/internal/bridge"
	"github.com/spindle-go/spindle/plugins/internal/native"
	"github.com/spindle-go/spindle/plugins/ucx/internal/ucp"
)

const loopback = "lo"

type transport struct {
	log      zerolog.Logger
	library  string
	config   ucp.Config
	anyLanes bool
	chosen   bool
	priority int

	mu sync.Mutex
	// contexts are by their devices. There are two only if no device was chosen,
	// and peers come both from this host and from others.
	contexts map[string]*ucp.Context
}

func (p plugin) Open(env plugins.Env) (plugins.Transport, error) {
	devices, cards := rdmaDevices(rdmaClass)
	t := &transport{
		log: env.Logger, library: cmp.Or(env.Options["library"], defaultLibrary), anyLanes: p.anyLanes, chosen: env.Chosen, priority: priority,
		config: ucp.Config{
			Transports: env.Options["transports"], Devices: cmp.Or(env.Options["devices"], os.Getenv("UCX_NET_DEVICES")),
			RMA: devices != 0 || p.anyLanes,
		},
		contexts: map[string]*ucp.Context{},
	}
	if len(env.Options) == 0 && cards == nil {
		if err := native.Find(t.library); err != nil {
			return nil, notInstalled(err)
		}
		return t, nil
	}
	if err := t.rehearse(cards); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func notInstalled(err error) error {
	return fmt.Errorf("%w: install UCX 1.13 or later (on Debian and Ubuntu, libucx0), or set the option library to its %s", err, defaultLibrary)
}

// rehearse opens the devices, so that a bad option is reported when the node opens.
// It makes no worker, which would listen on them.
func (t *transport) rehearse(cards []string) error {
	context, err := t.context(t.config.Devices)
	if err != nil {
		return err
	}
	found := resources(context.Describe())
	if slices.ContainsFunc(cards, func(card string) bool { return slices.Contains(found, card) }) {
		t.priority = hardwarePriority
	}
	return checkDevices(t.config.Devices, found)
}

func (t *transport) Priority() int { return t.priority }

func (t *transport) context(devices string) (*ucp.Context, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if context := t.contexts[devices]; context != nil {
		return context, nil
	}
	library, err := ucp.Load(t.library)
	if err != nil {
		return nil, notInstalled(err)
	}
	config := t.config
	config.Devices = devices
	context, err := library.Open(config)
	if err != nil {
		return nil, fmt.Errorf("%w (transports %q, devices %q): set SPINDLE_UCX_TRANSPORTS and SPINDLE_UCX_DEVICES to ones that ucx_info -d lists",
			err, cmp.Or(config.Transports, os.Getenv("UCX_TLS"), "all"), cmp.Or(devices, "all"))
	}
	t.log.Debug().Str("version", library.Version).Str("devices", devices).Msg("ucx is ready")
	t.contexts[devices] = context
	return context, nil
}

func (t *transport) Connect(ctx context.Context, s plugins.Session) (plugins.Link, error) {
	if err := bridge.Admit(s, "ucx", t.chosen, t.priority == hardwarePriority); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	e, err := t.newEndpoint(t.devicesFor(bridge.Local(s)))
	if err != nil {
		return nil, err
	}
	return bridge.Connect(ctx, s, e)
}

// devicesFor keeps UCX from listening on the network for a peer that needs none.
func (t *transport) devicesFor(local bool) string {
	if t.config.Devices == "" && local {
		return loopback
	}
	return t.config.Devices
}

func (t *transport) newEndpoint(devices string) (*endpoint, error) {
	context, err := t.context(devices)
	if err != nil {
		return nil, err
	}
	worker, err := context.NewWorker()
	if err != nil {
		return nil, err
	}
	return &endpoint{
		worker: worker, owner: owner{regions: map[uint64]*region{}},
		direct: direct{context: context, allowed: t.config.RMA, anyLanes: t.anyLanes},
	}, nil
}

func (t *transport) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, context := range t.contexts {
		context.Close()
	}
	clear(t.contexts)
	return nil
}
