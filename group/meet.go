package group

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"time"

	"github.com/spindle-go/spindle"
)

const (
	meetSpace = "spindle/meet"
	// meetGrace is how long the last words of a meeting may take once its context
	// has ended.
	meetGrace = 2 * time.Second

	maxMeetingName = 255
	// maxMeetRequest holds a name and a contact even if JSON escapes every byte.
	maxMeetRequest = 16 << 10
)

// Meeting says how a node finds the other members of a new group.
type Meeting struct {
	// Name becomes the group's, and is the same at all ranks: at most 255 bytes.
	// It may be used again, but meetings that a node holds at once need different
	// ones.
	Name string
	// Rank is this node's, from 0 to Size-1. Size is at most 1,048,576.
	Rank, Size int
	// Root is the address of rank 0, which itself needs none.
	Root string
	// Addr is where the others reach this node. It listens there already, and for
	// as long as the group lives.
	Addr string
}

// Meet makes a group of nodes that know only rank 0's address. They may call it
// in any order, and it returns when all have. A rank that dies or gives up while
// it waits may come again. Two nodes with one rank, or a size that is not rank
// 0's, end the meeting with an error for all that have come.
//
// If ctx ends first, here or at rank 0, the error is an [*AbsentError]. To learn
// who is missing, Meet may outlast a deadline by up to two seconds.
func Meet(ctx context.Context, node *spindle.Node, m Meeting) (*Group, error) {
	if err := m.check(node); err != nil {
		return nil, m.failure(misuse(err))
	}
	node.Label(node.Space(meetSpace), spindle.Labels{Internal: true})
	hold := m.attend
	if m.Rank == 0 {
		hold = m.host
	}
	roster, err := hold(ctx, node, spindle.Contact{Name: node.Name(), ID: node.ID(), Addr: m.Addr})
	if err != nil {
		return nil, m.failure(err)
	}
	// The others count on this member now, even if its time has just run out.
	ctx, cancel := withMeetGrace(ctx)
	defer cancel()
	return New(ctx, node, roster)
}

// Form is [Meet] for nodes that know all addresses, by rank. The node listens at
// addrs[rank] already.
func Form(ctx context.Context, node *spindle.Node, name string, rank int, addrs []string) (*Group, error) {
	m := Meeting{Name: name, Rank: rank, Size: len(addrs)}
	if rank >= 0 && rank < len(addrs) {
		m.Root, m.Addr = addrs[0], addrs[rank]
	}
	return Meet(ctx, node, m)
}

func (m Meeting) check(node *spindle.Node) error {
	switch {
	case node == nil:
		return errors.New("the node is nil")
	case len(m.Name) > maxMeetingName:
		return fmt.Errorf("the name has %d bytes: want at most %d", len(m.Name), maxMeetingName)
	case m.Size < 1 || m.Size > MaxSize:
		return fmt.Errorf("size %d: want 1 to %d", m.Size, MaxSize)
	case m.Rank < 0 || m.Rank >= m.Size:
		return fmt.Errorf("rank %d: want 0 to %d", m.Rank, m.Size-1)
	case m.Addr == "":
		return fmt.Errorf("rank %d has no address: give that of its listener", m.Rank)
	case m.Root == "" && m.Rank != 0:
		return errors.New("no address for rank 0")
	case !node.Listening():
		return fmt.Errorf("the node does not listen: call Listen(%q) first", m.Addr)
	}
	return nil
}

func (m Meeting) failure(err error) error {
	return fmt.Errorf("group: meet %.64q: %w", m.Name, err)
}

// tag keeps apart the meetings that one node hosts. No version may change it, or
// peers of two versions would never hear that they differ.
func (m Meeting) tag() spindle.Tag {
	sum := fnv.New64a()
	_, _ = sum.Write([]byte(m.Name)) // never fails
	return spindle.Tag(sum.Sum64())
}

// withMeetGrace returns a context that ends meetGrace after ctx does.
func withMeetGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		timer := time.AfterFunc(meetGrace, cancel)
		context.AfterFunc(late, func() { timer.Stop() })
	})
	return late, func() { stop(); cancel() }
}
