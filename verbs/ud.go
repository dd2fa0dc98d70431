package verbs

import (
	"errors"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/verbs/internal/datagram"
	"github.com/spindle-go/spindle/verbs/internal/ibv"
)

func init() { plugins.Register(DatagramPlugin()) }

// DatagramPlugin returns the plugin "verbs-ud", which carries all of a node's
// links on one unreliable-datagram queue pair, and makes up for losses itself. It
// suits very many peers. It comes after "tcp", so a node uses it where it is listed.
func DatagramPlugin() plugins.Plugin { return udPlugin{} }

type udPlugin struct{}

func (udPlugin) Info() plugins.Info {
	return plugins.Info{Name: "verbs-ud", Summary: "RDMA datagrams: one queue pair for very many peers", Priority: 5, EagerLimit: 16 << 10}
}

func (udPlugin) Options() []plugins.Option { return ibv.Options() }

// Open pins no memory: the queue pair is made for the first link.
func (udPlugin) Open(env plugins.Env) (plugins.Transport, error) {
	return openUD(env, func(p datagram.Port) datagram.Port { return p })
}

func openUD(env plugins.Env, wrap func(datagram.Port) datagram.Port) (plugins.Transport, error) {
	device, err := ibv.Open(env.Options)
	if err != nil {
		return nil, err
	}
	return udTransport{datagram.NewTransport(func() (datagram.Port, error) {
		port, err := openUDPort(device)
		if err != nil {
			return nil, err
		}
		return wrap(port), nil
	}), device}, nil
}

type udTransport struct {
	*datagram.Transport
	device *ibv.Device
}

func (t udTransport) Close() error { return errors.Join(t.Transport.Close(), t.device.Close()) }
