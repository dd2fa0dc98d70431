// Package rendezvous holds the two state machines that move a message which is
// not sent eagerly. It has no I/O, clock or goroutine.
//
// The sender announces the message. The receiver pulls as many bytes as it has
// a place for, and the sender streams them in pieces, at least one even when
// none are wanted. Until the first piece leaves, the sender may withdraw without
// waiting for an answer; that piece commits it.
//
// A method that takes the peer's word returns an error if the peer has broken
// the protocol, and then changes nothing.
package rendezvous

import (
	"errors"
	"fmt"
)

// State is how far a transfer has come, on either side.
type State uint8

// The states, in order. A transfer ends in Complete or Withdrawn.
const (
	Idle State = iota
	Announced
	Pulled
	Streaming
	Complete
	Withdrawn
)

// progress is what both sides know.
type progress struct {
	state                 State
	length, wanted, moved int
}

// State returns the transfer's state.
func (p *progress) State() State { return p.state }

// Len returns the length of the message.
func (p *progress) Len() int { return p.length }

// Moved returns the number of bytes that have been streamed.
func (p *progress) Moved() int { return p.moved }

// Left returns the number of pulled bytes that are still to be streamed.
func (p *progress) Left() int { return p.wanted - p.moved }

// Announce starts the transfer of a message of length bytes.
func (p *progress) Announce(length int) { *p = progress{state: Announced, length: length} }

func (p *progress) advance(n int) {
	p.moved += n
	p.state = Streaming
	if p.moved == p.wanted {
		p.state = Complete
	}
}

func (p *progress) withdraw() bool {
	if p.state != Announced && p.state != Pulled {
		return false
	}
	p.state = Withdrawn
	return true
}

// Sender is the sending side of a transfer. The zero value is Idle.
type Sender struct{ progress }

// Pull records that the peer wants the first n bytes.
func (s *Sender) Pull(n int) error {
	if s.state != Announced {
		return errors.New("a transfer was pulled twice")
	}
	if n < 0 || n > s.length {
		return fmt.Errorf("%d bytes were pulled of a message of %d", n, s.length)
	}
	s.state, s.wanted = Pulled, n
	return nil
}

// Sent records that a piece of n bytes, at most Left, has gone.
func (s *Sender) Sent(n int) { s.advance(n) }

// Withdraw takes the announcement back, and reports whether that was possible.
func (s *Sender) Withdraw() bool { return s.withdraw() }
