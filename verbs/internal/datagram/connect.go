package datagram

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/spindle-go/spindle/internal/local"
	"github.com/spindle-go/spindle/plugins"
)

// reachTimeout is how long Connect waits for an answer to its hello.
const reachTimeout = 3 * time.Second

// offer is the first note of the handshake. The second is the version alone, and
// says that its sender is ready for datagrams.
type offer struct {
	mtu     int
	link    uint64
	address []byte
}

const offerSize = 11 // without the address

func (o offer) encode() []byte {
	b := binary.LittleEndian.AppendUint16([]byte{version}, uint16(o.mtu))
	return append(binary.LittleEndian.AppendUint64(b, o.link), o.address...)
}

func parseOffer(b []byte) (offer, error) {
	if len(b) < offerSize {
		return offer{}, fmt.Errorf("the peer's offer has %d bytes: want at least %d", len(b), offerSize)
	}
	o := offer{mtu: int(binary.LittleEndian.Uint16(b[1:])), link: binary.LittleEndian.Uint64(b[3:]), address: b[offerSize:]}
	if o.mtu < MinMTU || o.mtu > MaxMTU {
		return offer{}, fmt.Errorf("the peer's MTU is %d: want %d to %d", o.mtu, MinMTU, MaxMTU)
	}
	return o, nil
}

// exchange sends a note, and returns the peer's if that is of our version.
func exchange(s plugins.Session, ours []byte) ([]byte, error) {
	if err := s.Send(ours); err != nil {
		return nil, err
	}
	theirs, err := local.DropFiles(s.Recv())
	switch {
	case err != nil:
		return nil, err
	case len(theirs) == 0:
		return nil, errors.New("the peer sent an empty note")
	case theirs[0] != version:
		return nil, fmt.Errorf("the peer speaks version %d of the datagram protocol, and this node %d: use one release on both", theirs[0], version)
	}
	return theirs, nil
}

func (e *endpoint) newLink() *link {
	l := &link{e: e}
	l.in = inbound{next: firstSerial, echo: firstSerial}
	l.out = outbound{
		next: firstSerial, limit: firstSerial, stamp: firstSerial, share: firstFlight,
		congestion: congestion{flight: firstFlight, lastCut: firstSerial},
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for l.id == 0 || e.links[l.id] != nil {
		var id [8]byte
		_, _ = rand.Read(id[:]) // never fails
		l.id = binary.LittleEndian.Uint64(id[:])
	}
	l.err = e.err
	e.links[l.id] = l
	return l
}

func (l *link) connect(ctx context.Context, s plugins.Session) error {
	e := l.e
	note, err := exchange(s, offer{mtu: e.limits.MTU, link: l.id, address: e.port.Address()}.encode())
	if err != nil {
		return err
	}
	peer, err := parseOffer(note)
	if err != nil {
		return err
	}
	route, err := e.port.Route(peer.address)
	if err != nil {
		return err
	}
	l.aim(route, peer)
	if _, err := exchange(s, []byte{version}); err != nil {
		return err
	}

	patience := time.NewTimer(reachTimeout)
	defer patience.Stop()
	select {
	case <-l.greet():
	case <-ctx.Done():
		return ctx.Err()
	case <-patience.C:
		return fmt.Errorf("the peer did not answer datagrams of %d bytes within %v: check that both ports are on one fabric, which carries that MTU", l.mtu, reachTimeout)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if l.peerGone {
		return nil // it had the link, so what it sent is still to be read
	}
	return l.err
}

func (l *link) aim(route Route, peer offer) {
	l.e.mu.Lock()
	defer l.e.mu.Unlock()
	l.route, l.peerID, l.mtu = route, peer.link, min(peer.mtu, l.e.limits.MTU)
	l.window = windowBytes / (l.mtu - headerSize)
	l.in.promised = firstSerial + serial(l.window)
}

// greet sends the hello. The channel is closed when that has been acknowledged,
// or the link has failed.
func (l *link) greet() <-chan struct{} {
	l.e.mu.Lock()
	defer l.e.unlock()
	if l.err == nil {
		p := l.newPacket(kindHello)
		p.buf = p.buf[:l.mtu]
		clear(p.buf) // it may have carried another peer's frames
	}
	l.greeted = make(chan struct{})
	l.e.enlist(l)
	return l.greeted
}

// abandon drops a link whose handshake has failed.
func (l *link) abandon() {
	l.e.mu.Lock()
	defer l.e.mu.Unlock()
	l.release()
}
