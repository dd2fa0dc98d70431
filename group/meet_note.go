package group

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spindle-go/spindle"
)

const meetVersion = 1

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
