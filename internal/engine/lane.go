package engine

import (
	"github.com/spindle-go/spindle/internal/cpu"
	"github.com/spindle-go/spindle/internal/wire"
)

// Lane is one space on one connection: the unit of order and of credit.
type Lane struct {
	conn  *Conn
	space *Space

	// Sending. Under tx, and except for credit also under mu.
	op     uint32 // of its eager frames
	clear  bool   // the peer knows its number, and no send is queued
	credit int
	_      [cpu.LineBytes]byte

	// Receiving.
	inOp uint32 // of the peer's eager frames; noOp until it has named the space
	loan loan
	// peerRetired says that the peer sends no more, and waits for Retired.
	peerRetired bool

	named     bool // the peer has been told number
	retired   bool // and then that it is given up
	number    uint16
	queue     list[Request] // sends that have not left
	envelopes int           // announcements that may be sent
	asked     bool          // a Need is unanswered
	invited   bool          // announced messages may be pushed
	refused   bool          // the answer was no
	copied    int           // bytes charged to the reply queue
	unread    int
	backlog   bool // an unread message may be for a handler

	unpulled                              list[inbound] // due, but without budget
	readyNode, hungryNode, deliveringNode node[Lane]
}

// noOp is the Op of no frame that could be accepted.
const noOp = ^uint32(0)

func (c *Conn) lane(s *Space) *Lane {
	l := c.lanes[s]
	if l == nil {
		l = &Lane{conn: c, space: s, inOp: noOp, credit: wire.ReserveBytes, envelopes: wire.ReserveEnvelopes, loan: newLoan()}
		c.lanes[s] = l
		if !c.drained { // or nothing would take it off again
			s.lanes++
		}
	}
	return l
}

// Conn returns the lane's connection.
func (l *Lane) Conn() *Conn { return l.conn }

// Space returns the lane's space.
func (l *Lane) Space() *Space { return l.space }
