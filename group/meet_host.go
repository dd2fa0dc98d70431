package group

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"

	"github.com/spindle-go/spindle"
)

// meetHost is rank 0's side of a meeting. One goroutine uses it.
type meetHost struct {
	Meeting
	space *spindle.Space
	// members has the contact of each rank that has come, even if it has left.
	members []spindle.Contact
	// seats has the connection of each rank that waits, in the meeting's space.
	seats map[int]*spindle.Conn

	// late bounds the farewells.
	late      context.Context
	farewells sync.WaitGroup
}

// host is Meet for rank 0. It returns when all of the meeting's connections have ended.
func (m Meeting) host(ctx context.Context, node *spindle.Node, me spindle.Contact) (Roster, error) {
	late, cancel := withMeetGrace(ctx)
	defer cancel()
	h := &meetHost{
		Meeting: m, space: node.Space(meetSpace), late: late,
		members: make([]spindle.Contact, m.Size), seats: make(map[int]*spindle.Conn),
	}
	h.members[0] = me
	defer h.farewells.Wait()

	err := h.gather(ctx)
	last := meetNote{Verb: meetRoster, ID: rand.Text(), Members: h.members}
	if err != nil && errors.Is(err, ctx.Err()) {
		last = h.rollCall()
		last.Canceled = errors.Is(err, context.Canceled)
		err = &AbsentError{Ranks: last.Absent, Left: last.Left, Err: err}
	} else if err != nil {
		last = meetNote{Verb: meetRefusal, Reason: err.Error()}
	}
	data := last.encode()
	for _, conn := range h.seats {
		h.dismiss(conn, data)
	}
	return Roster{ID: last.ID, Name: m.Name, Members: h.members}, err
}

func (h *meetHost) gather(ctx context.Context) error {
	buf := make([]byte, maxMeetRequest)
	for !h.full() {
		status, err := h.space.Recv(ctx, spindle.Match{Tag: h.tag()}, buf)
		if status.Conn == nil {
			return err
		}
		conn := h.space.On(status.Conn)
		if conn.Err() != nil {
			// It is left over from an earlier meeting, or its sender has given up.
			h.dismiss(conn, nil)
			continue
		}
		var note meetNote
		if err == nil {
			note, err = decodeMeetNote(buf[:status.N])
		}
		switch {
		case err != nil:
			err = fmt.Errorf("node %q: %w", conn.PeerName(), err)
		case note.Verb == meetArrive:
			err = h.seat(ctx, conn, note)
		case note.Verb == meetWithdraw:
			h.withdraw(conn)
		default:
			err = fmt.Errorf("node %q sent a message of the unknown kind %.32q", conn.PeerName(), note.Verb)
		}
		if err != nil {
			h.dismiss(conn, meetNote{Verb: meetRefusal, Reason: err.Error()}.encode())
			return err
		}
	}
	return nil
}

// full looks for ranks that have gone only when all seats are taken, which keeps
// a meeting's cost linear.
func (h *meetHost) full() bool {
	if len(h.seats) == h.Size-1 {
		h.vacateEnded()
	}
	return len(h.seats) == h.Size-1
}

func (h *meetHost) vacateEnded() {
	for rank, conn := range h.seats {
		if conn.Err() != nil {
			delete(h.seats, rank)
		}
	}
}

func (h *meetHost) seat(ctx context.Context, conn *spindle.Conn, note meetNote) error {
	rank, who := note.Rank, note.Contact
	switch {
	case note.Size != h.Size:
		return fmt.Errorf("the ranks disagree on the size: it is %d at rank 0, and %d at rank %d (node %q)", h.Size, note.Size, rank, conn.PeerName())
	case rank < 1 || rank >= h.Size || who.ID != conn.PeerID():
		return fmt.Errorf("node %q sent a malformed request for rank %d", conn.PeerName(), rank)
	case who.ID == h.members[0].ID:
		return fmt.Errorf("node %q came as both rank 0 and rank %d: each needs a node of its own", who.Name, rank)
	}
	if sitter := h.seats[rank]; sitter != nil && h.answers(ctx, sitter) {
		return fmt.Errorf("two nodes came as rank %d: %q at %q, and %q at %q", rank, h.members[rank].Name, h.members[rank].Addr, who.Name, who.Addr)
	} else if sitter != nil {
		h.dismiss(sitter, nil)
	}
	h.seats[rank], h.members[rank] = conn, who
	// It can only fail with the connection, and full sees that.
	_ = conn.TrySend(h.tag(), meetNote{Verb: meetWait}.encode())
	return nil
}

// answers tells a rank that waits from one whose death is not known here yet.
func (h *meetHost) answers(ctx context.Context, conn *spindle.Conn) bool {
	return conn.SendSync(ctx, h.tag(), meetNote{Verb: meetWait}.encode()) == nil && conn.Err() == nil
}

func (h *meetHost) withdraw(conn *spindle.Conn) {
	absent := h.rollCall()
	for rank, sitter := range h.seats {
		if sitter == conn {
			delete(h.seats, rank)
		}
	}
	h.dismiss(conn, absent.encode())
}

// rollCall blames the ranks that left only if all have come: as a rule they left
// for want of the others.
func (h *meetHost) rollCall() meetNote {
	h.vacateEnded()
	var never, left []int
	for rank := 1; rank < h.Size; rank++ {
		if h.members[rank].ID == "" {
			never = append(never, rank)
		} else if h.seats[rank] == nil {
			left = append(left, rank)
		}
	}
	if len(never) > 0 {
		return meetNote{Verb: meetAbsent, Absent: never}
	}
	return meetNote{Verb: meetAbsent, Absent: left, Left: true}
}

// dismiss sends the last word, if there is one, and closes the connection. A rank
// that does not hear it has gone, which its group will find out.
func (h *meetHost) dismiss(conn *spindle.Conn, last []byte) {
	h.farewells.Go(func() {
		if last != nil {
			_ = conn.Send(h.late, h.tag(), last)
		}
		_ = conn.Shutdown(h.late)
	})
}
