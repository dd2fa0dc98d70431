package rendezvous

import (
	"errors"
	"fmt"
)

// Receiver is the receiving side of a transfer. The zero value is Idle.
type Receiver struct{ progress }

// Pull asks for as much of the message as fits in room bytes, and returns that
// count. It reports false if the transfer was pulled before.
func (r *Receiver) Pull(room int) (n int, ok bool) {
	if r.state != Announced {
		return 0, false
	}
	r.state, r.wanted = Pulled, min(room, r.length)
	return r.wanted, true
}

// Piece records that n bytes have come, and returns their offset in the message.
func (r *Receiver) Piece(n int) (offset int, err error) {
	if r.state != Pulled && r.state != Streaming {
		return 0, errors.New("data came for a transfer that was not pulled")
	}
	if n < 0 || n > r.Left() {
		return 0, fmt.Errorf("%d bytes came for a transfer that lacks %d", n, r.Left())
	}
	offset = r.moved
	r.advance(n)
	return offset, nil
}

// Withdraw records that the peer has taken the announcement back.
func (r *Receiver) Withdraw() error {
	if !r.withdraw() {
		return errors.New("a transfer was withdrawn after it had begun")
	}
	return nil
}
