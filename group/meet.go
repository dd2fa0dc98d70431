package group

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spindle-go/spindle"
)

const (
	meetSpace   = "spindle/meet"
	meetVersion = 1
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

// AbsentError says that a start-up ended while ranks were still awaited.
type AbsentError struct {
	// Ranks are those that never came, in order. If all came, they are those that
	// left again, and Left is true.
	Ranks []int
	Left  bool
	// Err is context.DeadlineExceeded or context.Canceled, perhaps wrapped.
	Err error
}

// Error names the ranks, runs of them as ranges, up to a line's worth.
func (e *AbsentError) Error() string {
	const maxRuns = 32
	var runs []string
	rest := e.Ranks
	for len(rest) > 0 && len(runs) < maxRuns {
		n := 1
		for n < len(rest) && rest[n] == rest[0]+n {
			n++
		}
		if n > 2 {
			runs = append(runs, fmt.Sprintf("%d-%d", rest[0], rest[n-1]))
		} else {
			runs, n = append(runs, strconv.Itoa(rest[0])), 1
		}
		rest = rest[n:]
	}
	who, what := "ranks "+strings.Join(runs, ", "), "never arrived"
	if len(e.Ranks) == 1 {
		who = "rank " + runs[0]
	} else if len(rest) > 0 {
		who += fmt.Sprintf(" and %d more", len(rest))
	}
	if e.Left {
		what = "arrived, but left again"
	}
	return fmt.Sprintf("%s %s: %v", who, what, e.Err)
}

// Unwrap returns Err.
func (e *AbsentError) Unwrap() error { return e.Err }

type meetVerb string

const (
	// To rank 0.
	meetArrive   meetVerb = "arrive"
	meetWithdraw meetVerb = "withdraw" // answered by meetAbsent, unless it comes too late
	// From rank 0. All but meetWait are its last word on a connection.
	meetWait    meetVerb = "wait"
	meetRoster  meetVerb = "roster"
	meetAbsent  meetVerb = "absent"
	meetRefusal meetVerb = "refusal"
)

// meetNote is any message of a meeting. Each rank dials a connection for the
// meeting alone, so what rank 0 says on it needs no addressee.
type meetNote struct {
	Version int      `json:"version"`
	Verb    meetVerb `json:"verb"`

	Rank    int             `json:"rank,omitempty"`
	Size    int             `json:"size,omitempty"`
	Contact spindle.Contact `json:"contact,omitzero"`

	ID      string            `json:"id,omitempty"`
	Members []spindle.Contact `json:"members,omitempty"`

	Absent   []int `json:"absent,omitempty"`
	Left     bool  `json:"left,omitempty"`
	Canceled bool  `json:"canceled,omitempty"`

	Reason string `json:"reason,omitempty"`
}

func (n meetNote) encode() []byte {
	n.Version = meetVersion
	data, _ := json.Marshal(n) // its types always marshal
	return data
}

func decodeMeetNote(data []byte) (meetNote, error) {
	var n meetNote
	// A field of another type does not keep Unmarshal from reading the version.
	err := json.Unmarshal(data, &n)
	switch {
	case n.Version != 0 && n.Version != meetVersion:
		return n, fmt.Errorf("the meeting protocol has version %d on one side and %d on the other: build all ranks with one release", n.Version, meetVersion)
	case err != nil:
		return n, fmt.Errorf("malformed message: %w", err)
	case n.Version == 0, n.Verb == meetAbsent && (len(n.Absent) == 0 || !slices.IsSorted(n.Absent)):
		return n, errors.New("malformed message")
	}
	return n, nil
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
