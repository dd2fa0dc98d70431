package group

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/spindle-go/spindle"
)

// noHostError says why a visit found no meeting. Another may find it.
type noHostError struct{ error }

// attend is Meet for the ranks above 0.
func (m Meeting) attend(ctx context.Context, node *spindle.Node, me spindle.Contact) (Roster, error) {
	pauses := backoff.ExponentialBackOff{
		InitialInterval: 2 * time.Millisecond, MaxInterval: 250 * time.Millisecond, Multiplier: 1.5, RandomizationFactor: 0.5,
	}
	var why error
	for ctx.Err() == nil {
		roster, err := m.visit(ctx, node, me)
		var noHost noHostError
		if !errors.As(err, &noHost) {
			return roster, err
		}
		if why == nil || ctx.Err() == nil {
			why = noHost.error
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
		case <-node.Context().Done():
			return Roster{}, context.Cause(node.Context())
		}
	}
	if why == nil {
		return Roster{}, ctx.Err()
	}
	return Roster{}, &AbsentError{Ranks: []int{0}, Err: fmt.Errorf("%w (at %q: %s)", ctx.Err(), m.Root, why.Error())}
}

// visit dials rank 0 once, and waits for its last word.
func (m Meeting) visit(ctx context.Context, node *spindle.Node, me spindle.Contact) (Roster, error) {
	conn, err := node.Dial(ctx, m.Root)
	if errors.Is(err, spindle.ErrBadAddress) || errors.Is(err, spindle.ErrUnauthorized) || errors.Is(err, spindle.ErrNoPlugin) {
		return Roster{}, fmt.Errorf("reach rank 0: %w", err)
	} else if err != nil {
		return Roster{}, noHostError{err}
	}
	late, cancel := withMeetGrace(ctx)
	defer cancel()
	// Nothing that was sent matters any more, but an orderly end is not logged as a loss.
	defer func() { _ = conn.Shutdown(late) }()
	conn = node.Space(meetSpace).On(conn)

	if err := conn.Send(ctx, m.tag(), meetNote{Verb: meetArrive, Rank: m.Rank, Size: m.Size, Contact: me}.encode()); err != nil {
		return Roster{}, noHostError{err}
	}
	note, seated, err := m.awaitLastWord(ctx, conn)
	switch {
	case err == nil || ctx.Err() == nil:
	case !seated:
		err = noHostError{errors.New("the node there holds no meeting of this name")}
	case errors.Is(ctx.Err(), context.Canceled):
		err = ctx.Err()
	default:
		// If this fails, rank 0 has closed, and its last word may be here.
		_ = conn.Send(late, m.tag(), meetNote{Verb: meetWithdraw}.encode())
		note, _, err = m.awaitLastWord(late, conn)
		if errors.Is(err, context.Canceled) {
			err = fmt.Errorf("rank 0 no longer answers: %w", ctx.Err())
		}
	}
	if err != nil {
		return Roster{}, err
	}
	return m.heed(note, me)
}

// awaitLastWord also reports whether rank 0 has said that it knows of this rank.
func (m Meeting) awaitLastWord(ctx context.Context, conn *spindle.Conn) (note meetNote, seated bool, err error) {
	for {
		message, err := conn.RecvMessage(ctx, spindle.Match{Tag: m.tag()})
		if err != nil && conn.Err() != nil {
			return note, seated, noHostError{fmt.Errorf("it has gone again: %w", err)}
		} else if err != nil {
			return note, seated, err
		}
		if note, err = decodeMeetNote(message.Data); err != nil {
			return note, true, fmt.Errorf("rank 0: %w", err)
		}
		if note.Verb != meetWait {
			return note, true, nil
		}
		seated = true
	}
}

func (m Meeting) heed(note meetNote, me spindle.Contact) (Roster, error) {
	switch note.Verb {
	case meetRoster:
		if len(note.Members) != m.Size || note.Members[m.Rank].ID != me.ID {
			return Roster{}, fmt.Errorf("rank 0 sent a list of %d members that lacks this one as rank %d of %d", len(note.Members), m.Rank, m.Size)
		}
		return Roster{ID: note.ID, Name: m.Name, Members: note.Members}, nil
	case meetAbsent:
		absent := &AbsentError{Ranks: note.Absent, Left: note.Left, Err: context.DeadlineExceeded}
		if note.Canceled {
			absent.Err = fmt.Errorf("at rank 0: %w", context.Canceled)
		}
		return Roster{}, absent
	case meetRefusal:
		return Roster{}, fmt.Errorf("rank 0 refused: %.1024q", note.Reason)
	}
	return Roster{}, fmt.Errorf("rank 0 sent a message of the unknown kind %.32q", note.Verb)
}
