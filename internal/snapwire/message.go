// Package snapwire is the protocol between a node and the tools that ask it for a snapshot.
//
// Every node listens on a Unix socket whose name says whose it is, so nothing has to keep
// a list. A connection carries one [Request] and one [Reply], each a line of JSON with the
// [Version]. Both sides refuse another user.
package snapwire

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spindle-go/spindle/snapshot"
)

// Version rises when a message changes its meaning. New fields do not raise it.
const Version = 1

const (
	maxRequestBytes = 4 << 10
	// maxReplyBytes is above what a group gathers.
	maxReplyBytes = 256 << 20
)

// Request asks for the node's snapshot.
type Request struct {
	// Gather, if positive, asks for those of its whole World instead, and is how long the
	// members may take.
	Gather time.Duration `json:"gather_ns,omitzero"`
}

// Reply has one process, or those of the World by rank, or an error.
type Reply struct {
	Processes []snapshot.Process `json:"processes,omitempty"`
	Error     string             `json:"error,omitempty"`
}

type message interface{ Request | Reply }

type envelope[T message] struct {
	Version int `json:"version"`
	Body    T   `json:"body"`
}

func write[T message](w io.Writer, body T) error {
	return json.NewEncoder(w).Encode(envelope[T]{Version, body})
}

func read[T message](r io.Reader, limit int) (none T, err error) {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, limit)
	switch ok := lines.Scan(); {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return none, fmt.Errorf("a message is longer than %d bytes", limit)
	case !ok || lines.Err() != nil:
		return none, cmp.Or(lines.Err(), io.EOF)
	}
	var e envelope[T]
	// A body of another shape is an error that leaves the version readable.
	switch err := json.Unmarshal(lines.Bytes(), &e); {
	case e.Version != Version && (err == nil || e.Version != 0):
		return none, fmt.Errorf("versions %d and %d of the snapshots' protocol have met: build the program and spindle from the same release", e.Version, Version)
	case err != nil:
		return none, fmt.Errorf("a malformed message: %w", err)
	}
	return e.Body, nil
}
