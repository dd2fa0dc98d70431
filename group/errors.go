package group

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spindle-go/spindle"
)

var (
	// ErrMismatch means that two ranks called different collectives, or the same with
	// another root, operation, type or length.
	ErrMismatch = errors.New("the ranks disagree")
	// ErrAbandoned means that a rank gave up a collective in the middle, so that the
	// group can finish no more of them.
	ErrAbandoned = errors.New("a collective was abandoned")
	// ErrRevoked means that a member has called Revoke or Shrink.
	ErrRevoked = errors.New("the group was revoked")
	// ErrInvalid means that a call's own arguments are wrong. It has had no effect.
	ErrInvalid = errors.New("invalid argument")
)

// LostError says that a member has died, gone silent or left. It is also
// [spindle.ErrPeerLost].
type LostError struct {
	// Rank is the member's rank in the group whose call failed.
	Rank int
	// Name is its node's name.
	Name string
	// Err is what ended the connection to it: io.EOF if it left in good order. It is
	// nil if another member has reported the loss.
	Err error
}

func (e *LostError) Error() string {
	switch {
	case left(e.Err):
		return fmt.Sprintf("rank %d (%q) has left", e.Rank, e.Name)
	case e.Err != nil:
		return fmt.Sprintf("rank %d (%q) is lost: %s", e.Rank, e.Name, strings.TrimPrefix(e.Err.Error(), fmt.Sprintf("%v: %q: ", spindle.ErrPeerLost, e.Name)))
	}
	return fmt.Sprintf("rank %d (%q) is lost", e.Rank, e.Name)
}

// Unwrap returns spindle.ErrPeerLost, and Err.
func (e *LostError) Unwrap() []error {
	if e.Err == nil {
		return []error{spindle.ErrPeerLost}
	}
	return []error{spindle.ErrPeerLost, e.Err}
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

func misuse(err error) error { return fmt.Errorf("%w: %w", ErrInvalid, err) }

// failed says which call of which group err is from.
func (g *Group) failed(call string, err error) error {
	if g.rank == Undefined {
		return fmt.Errorf("group %q: %s: %w", g.Name(), call, err)
	}
	return fmt.Errorf("group %q: %s at rank %d: %w", g.Name(), call, g.rank, err)
}
