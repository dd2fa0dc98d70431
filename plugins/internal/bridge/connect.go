package bridge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins"
)

// reachLimit is the longest wait for the peer's first packet. At most half of the
// handshake's time goes to it, so that the next plugin can still be tried.
const reachLimit = 15 * time.Second

// Admit declines a connection that would use no hardware, unless the user has chosen
// the plugin. In software these libraries are no faster than Spindle's own plugins,
// and trust their peers: a stranger must not be able to talk a node into them.
func Admit(s plugins.Session, name string, chosen, hardware bool) error {
	if chosen || hardware && !Local(s) {
		return nil
	}
	return fmt.Errorf("it would use no hardware here: list %s in SPINDLE_PLUGINS on both sides to use it all the same", name)
}

// Local reports whether the handshake has come over loopback or a Unix socket.
func Local(s plugins.Session) bool {
	peer, ok := s.TakeSocket().RemoteAddr().(*net.TCPAddr)
	return !ok || peer.IP.IsLoopback()
}

// Connect makes a link of e, on both sides of a handshake. It declines unless a
// packet has gone each way. The link owns e, and a failure closes it.
func Connect(ctx context.Context, s plugins.Session, e Endpoint) (plugins.Link, error) {
	l := &link{endpoint: e, descriptor: -1, mark: rand.Uint64()}
	traits := e.Traits()
	if err := l.connect(ctx, s, traits); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	l.socket.conn = s.TakeSocket()
	if memory, ok := e.(Memory); ok && traits.Access.MaxBytes > 0 {
		l.jobs.memory, l.jobs.lateWrites = memory, traits.LateWrites
		return &accessor{link: l, limits: traits.Access}, nil
	}
	return l, nil
}

func (l *link) connect(ctx context.Context, s plugins.Session, traits Traits) error {
	if traits.MaxPacket < leastPacket {
		return fmt.Errorf("the library's messages have at most %d bytes: want %d", traits.MaxPacket, leastPacket)
	}
	if traits.Descriptor >= 0 {
		// The engine may watch it for longer than the endpoint lives.
		fd, err := unix.FcntlInt(uintptr(traits.Descriptor), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return fmt.Errorf("duplicate the library's descriptor: %w", err)
		}
		l.descriptor = fd
	}
	address, err := l.endpoint.Address()
	if err != nil {
		return err
	}
	ours := greeting{maxPacket: min(traits.MaxPacket, mostPacket), mark: l.mark, address: address}
	note, err := exchange(s, ours.encode())
	if err != nil {
		return err
	}
	theirs, err := parseGreeting(note)
	if err != nil {
		return err
	}
	l.peerMark, l.out.room = theirs.mark, min(ours.maxPacket, theirs.maxPacket)-packetHead
	if err := l.endpoint.Connect(theirs.address); err != nil {
		return err
	}
	// Some providers drop a packet from an address that they have not been given.
	if err := meet(s, "connected"); err != nil {
		return err
	}
	return l.reach(ctx, s)
}

func exchange(s plugins.Session, note []byte) ([]byte, error) {
	if err := s.Send(note); err != nil {
		return nil, err
	}
	note, files, err := s.Recv()
	for _, f := range files {
		f.Close()
	}
	return note, err
}

// meet returns when the peer has come to the same stage.
func meet(s plugins.Session, stage string) error {
	note, err := exchange(s, []byte(stage))
	if err == nil && !bytes.Equal(note, []byte(stage)) {
		return fmt.Errorf("the peer did not say %q", stage)
	}
	return err
}

// reach sends a first packet, and keeps the library going until both have arrived.
func (l *link) reach(ctx context.Context, s plugins.Session) error {
	limit := reachLimit
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/2)
	}
	pumping, stop := context.WithCancel(ctx)
	var pump sync.WaitGroup
	defer pump.Wait()
	defer stop()

	heard := make(chan error, 1)
	pump.Go(func() {
		l.in.owed = true
		for told := false; pumping.Err() == nil; time.Sleep(100 * time.Microsecond) {
			l.settle()
			if !told && (l.in.count != 0 || l.err != nil) {
				told = true
				heard <- l.err
			}
		}
	})
	select {
	case err := <-heard:
		if err != nil {
			return err
		}
		return meet(s, "reached")
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(limit):
		return fmt.Errorf("no packet of the peer's came in %v: check that both sides use the same network", limit.Round(time.Millisecond))
	}
}
