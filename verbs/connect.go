package verbs

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"github.com/spindle-go/spindle/internal/local"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/verbs/internal/ibv"
)

// provePatience leaves time for several tries of a lost packet, and for the
// next plugin's handshake.
const provePatience = 2 * time.Second

// The notes that follow the offer.
const (
	noteConnected = 'C'
	noteWritten   = 'W'
)

func (t *transport) Connect(ctx context.Context, s plugins.Session) (plugins.Link, error) {
	if err := errors.Join(ctx.Err(), t.device.Check()); err != nil {
		return nil, err
	}
	l, err := t.newLink()
	if err != nil {
		return nil, t.notice(err)
	}
	if err := l.connect(ctx, s); err != nil {
		return nil, errors.Join(err, l.release())
	}
	return l, nil
}

// connect joins the queue pairs. Then each side writes a random word of the
// other's into the other's memory, since addresses alone prove nothing: two
// fabrics may use the same.
func (l *link) connect(ctx context.Context, s plugins.Session) error {
	device, ours := l.transport.device, l.offer()
	note, err := exchange(s, ours.encode())
	if err != nil {
		return err
	}
	theirs, err := parseOffer(note)
	if err != nil {
		return err
	}
	address, err := ibv.ParseAddress(theirs.Address[:])
	if err != nil {
		return err
	}
	l.peer = theirs.Inbox
	if err := l.q.qp.Connect(ibv.Peer{
		Address: address, Number: theirs.QP, SendPSN: ours.PSN, RecvPSN: theirs.PSN,
		ReadsOut: min(ours.ReadsOut, theirs.ReadsIn), ReadsIn: min(ours.ReadsIn, theirs.ReadsOut),
	}); err != nil {
		return fmt.Errorf("%w: %s", err, reachAdvice)
	}
	if err := keepStep(s, noteConnected); err != nil {
		return err
	}
	copy(l.local.Bytes()[bounceAt:], theirs.Proof[:])
	l.q.post(l.q.write(l.peer.Add(proofAt), l.local, bounceAt, wordBytes), l.confirmation())
	if err := l.q.await(ctx, provePatience); err != nil {
		return fmt.Errorf("%v does not reach the peer's %v (%w): %s", device, address, err, reachAdvice)
	}
	if err := keepStep(s, noteWritten); err != nil {
		return err
	}
	if !bytes.Equal(l.shared.Bytes()[proofAt:], ours.Proof[:]) {
		return fmt.Errorf("the peer's %v does not reach %v: %s", address, device, reachAdvice)
	}
	return nil
}

const reachAdvice = "check the network between the ports, or set the options device, port and gid"

func (l *link) offer() offer {
	device := l.transport.device
	o := offer{
		Version: version, Address: [ibv.AddressBytes]byte(device.Address.Append(nil)),
		QP: l.q.qp.Number, PSN: mathrand.Uint32N(max24Bits), Inbox: l.shared.Remote(),
		ReadsOut: uint8(min(device.ReadsOut, maxOperations)), ReadsIn: uint8(min(device.ReadsIn, maxOperations)),
	}
	_, _ = rand.Read(o.Proof[:]) // It never fails.
	return o
}

// exchange sends a note and returns the peer's.
func exchange(s plugins.Session, note []byte) ([]byte, error) {
	if err := s.Send(note); err != nil {
		return nil, err
	}
	return local.DropFiles(s.Recv())
}

// keepStep returns when the peer has come as far.
func keepStep(s plugins.Session, step byte) error {
	note, err := exchange(s, []byte{step})
	if err == nil && !bytes.Equal(note, []byte{step}) {
		return errors.New("the peer's handshake is out of step")
	}
	return err
}
