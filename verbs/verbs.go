// Package verbs has the plugins for InfiniBand and RoCE. A blank import adds them:
//
//	import _ "github.com/spindle-go/spindle/verbs"
//
// "verbs" gives each connection a reliable queue pair. Frames are RDMA writes
// into a ring at the peer, and large messages and one-sided operations are the
// card's work. "verbs-ud" has one datagram queue pair for all of a node's peers.
//
// A peer reaches only its own ring and the memory that was registered for it,
// and whatever it writes there is read once and checked. Nothing is encrypted.
//
// The plugins need Linux, cgo and, at run time, rdma-core's libibverbs. Without
// one of these or a working port they say so, and the next plugin is used.
package verbs

import (
	"errors"
	"fmt"
	"sync"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/verbs/internal/ibv"
)

func init() { plugins.Register(Plugin()) }

// Plugin returns the reliable connected plugin, which is registered as "verbs".
func Plugin() plugins.Plugin { return plugin{} }

type plugin struct {
	// anyAtomics offers the card's atomics even if they are atomic only among
	// themselves, as Soft-RoCE's are. It is for tests.
	anyAtomics bool
}

func (plugin) Info() plugins.Info {
	return plugins.Info{Name: "verbs", Summary: "RDMA over InfiniBand or RoCE, a queue pair per connection", Priority: 50, EagerLimit: 16 << 10}
}

func (plugin) Options() []plugins.Option { return ibv.Options() }

func (p plugin) Open(env plugins.Env) (plugins.Transport, error) {
	device, err := ibv.Open(env.Options)
	if err != nil {
		return nil, err
	}
	t := &transport{device: device, log: env.Logger, atomics: device.GlobalAtomics || p.anyAtomics && device.Atomics}
	if err := t.rehearse(); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	t.log.Debug().Stringer("device", device).Bool("atomics", t.atomics).Msg("verbs is ready")
	return t, nil
}

type transport struct {
	device  *ibv.Device
	atomics bool
	log     zerolog.Logger
	warned  sync.Once
}

// rehearse makes one link, so that a device or a limit that allows none is
// reported when the node opens.
func (t *transport) rehearse() error {
	if d := t.device; d.ReadsOut == 0 || d.ReadsIn == 0 || d.MaxMessage < ringBytes {
		return fmt.Errorf("%s lacks RDMA reads or long messages: set the option device to another", d.Name)
	}
	l, err := t.newLink()
	if err != nil {
		return err
	}
	return l.release()
}

// notice passes err on, and logs the first that comes of the memlock limit,
// since the engine falls back to something slower without a word.
func (t *transport) notice(err error) error {
	if errors.Is(err, unix.ENOMEM) {
		t.warned.Do(func() { t.log.Warn().Err(err).Msg("verbs is short of pinned memory, so slower ways are used") })
	}
	return err
}

func (t *transport) Close() error { return t.device.Close() }
