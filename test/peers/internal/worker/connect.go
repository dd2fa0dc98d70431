package worker

import (
	"context"
	"fmt"
	"os"

	"github.com/spindle-go/spindle"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// A loop that needs many tags takes them from tagData up.
const (
	tagControl spindle.Tag = iota
	tagCheck
	tagData
)

// channel has the very signatures of *spindle.Conn, so no adapter is timed.
type channel interface {
	Send(ctx context.Context, tag spindle.Tag, data []byte) error
	Recv(ctx context.Context, m spindle.Match, buf []byte) (spindle.Status, error)
}

// endpoint makes a process's channels, which last as long as the worker.
type endpoint interface {
	listen() (addr string, err error)
	accept() (channel, error)
	dial(addr string) (channel, error)
}

// host has the process whose rank is hub listen, and returns its address to all.
func (w *worker) host(hub int, listen func() (string, error)) (addr string, err error) {
	if w.rank == hub {
		if addr, err = listen(); err != nil {
			return "", err
		}
	}
	addrs, err := w.meet(addr)
	if err != nil {
		return "", err
	}
	return addrs[hub], nil
}

// connect makes count channels between this process and each of its partners.
// The process whose rank is hub listens, and the others dial it.
func (w *worker) connect(e endpoint, hub, count int) ([]channel, error) {
	addr, err := w.host(hub, e.listen)
	if err != nil {
		return nil, err
	}
	channels := make([]channel, count)
	for i := range channels {
		if w.rank == hub {
			channels[i], err = e.accept()
		} else {
			channels[i], err = e.dial(addr)
		}
		if err != nil {
			return nil, err
		}
	}
	// Nobody sends before all are connected.
	_, err = w.meet("")
	return channels, err
}

func (w *worker) endpoint() (endpoint, error) {
	if w.Door == job.NetConn {
		return w.openConns()
	}
	switch w.Link {
	case job.SHM, job.TCP, job.UCX, job.Fabric:
		return w.openNode()
	case job.GoUnix, job.GoTCP, job.SpinningTCP:
		return &socketEndpoint{w: w}, nil
	default:
		return nil, fmt.Errorf("unknown link %q", w.Link)
	}
}

// pair connects ranks 0 and 1, 2 and 3, and so on.
func (w *worker) pair() (channel, error) {
	e, err := w.endpoint()
	if err != nil {
		return nil, err
	}
	channels, err := w.connect(e, w.rank|1, 1+w.Idle)
	if err != nil {
		return nil, err
	}
	if n, ok := e.(*nodeEndpoint); ok && w.NodeWide {
		return nodeWide{channels[0], n.node}, nil
	}
	return channels[0], nil
}

// socketPath lies beside the control socket, in a folder that the driver removes.
func (w *worker) socketPath() string {
	return fmt.Sprintf("%s.%d", w.control.RemoteAddr(), os.Getpid())
}

// onSpindle is false in a peer's worker.
func (w *worker) onSpindle() bool { return w.Link == job.SHM || w.Link == job.TCP }

// socketAddr is where this process may listen with package net.
func (w *worker) socketAddr() (network, addr string) {
	if w.Link == job.GoUnix || w.Link == job.GRPCUnix {
		return "unix", w.socketPath()
	}
	return "tcp", loopback
}

// nodeAddr is where this process's node may listen.
func (w *worker) nodeAddr() string {
	if w.Link == job.SHM {
		return "unix:" + w.socketPath()
	}
	return loopback
}

const loopback = "127.0.0.1:0"
