package spindle

import (
	"context"
	"fmt"

	"github.com/spindle-go/spindle/profile"
)

// StartProfile starts counting what the node sends, as Config.Profile does from Open. Level 1
// counts the library's own messages with the program's, and level 2 keeps them apart. Counts
// from before a StopProfile stay, and are read at the new level.
//
// A send counts when it completes without an error, and a one-sided operation or a collective
// when it starts. While the node counts, its calls leave their fast paths.
func (n *Node) StartProfile(level int) error {
	if level != 1 && level != 2 {
		return fmt.Errorf("spindle: profile: the level is %d; want 1 or 2", level)
	}
	if n.Context().Err() != nil {
		return context.Cause(n.Context())
	}
	n.inspect.StartProfile(level)
	return nil
}

// StopProfile stops counting, and keeps the counts. It is idempotent.
func (n *Node) StopProfile() { n.inspect.StopProfile() }

// Profile returns the counts since the last reset, also after Close. Its Level is 0 if the
// node has never counted.
func (n *Node) Profile() profile.Profile { return n.inspect.Profile() }

// ResetProfile ends a phase: it returns the counts and sets them to zero in one step, so that
// each message is in exactly one phase.
func (n *Node) ResetProfile() (ended profile.Profile) {
	_ = n.inspect.EndPhase(func(p *profile.Profile) error { // only this function's error comes back
		ended = *p
		return nil
	})
	return ended
}

// FlushProfile is ResetProfile into the file name.RANK.prof, with the pid where there is no rank,
// and returns its path. If it fails, the counts stay. It replaces a file of an earlier run, or of
// an earlier flush to that name; beside another node's, the path gets a further part before RANK.
func (n *Node) FlushProfile(name string) (path string, err error) {
	if path, err = n.inspect.FlushProfile(name); err != nil {
		return "", fmt.Errorf("spindle: %w", err)
	}
	return path, nil
}
