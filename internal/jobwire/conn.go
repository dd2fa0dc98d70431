package jobwire

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// maxMessageBytes leaves room for the contacts of two jobs of MaxRanks.
const maxMessageBytes = 16 << 20

var (
	// ErrVersion means that the two sides come from different releases.
	ErrVersion = errors.New("build the program and spindle from the same release")

	errTooLong = fmt.Errorf("a message is longer than %d MiB", maxMessageBytes>>20)
)

// Conn sends Out and receives In. One goroutine may do each.
type Conn[Out, In any] struct {
	io.Closer
	writer io.Writer
	lines  *bufio.Scanner
}

// Client is the end of a rank or a tool.
type Client = Conn[Request, Reply]

type envelope[T any] struct {
	Version int `json:"version"`
	Body    T   `json:"body"`
}

// NewConn takes stream over.
func NewConn[Out, In any](stream io.ReadWriteCloser) *Conn[Out, In] {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxMessageBytes)
	return &Conn[Out, In]{Closer: stream, writer: stream, lines: lines}
}

// Send writes one message.
func (c *Conn[Out, In]) Send(message Out) error {
	line, err := json.Marshal(envelope[Out]{Version, message})
	if err != nil {
		return err
	}
	if len(line) >= maxMessageBytes {
		return errTooLong
	}
	_, err = c.writer.Write(append(line, '\n'))
	return err
}

// Recv reads one message, or returns io.EOF.
func (c *Conn[Out, In]) Recv() (message In, err error) {
	if !c.lines.Scan() {
		if errors.Is(c.lines.Err(), bufio.ErrTooLong) {
			return message, errTooLong
		}
		return message, cmp.Or(c.lines.Err(), io.EOF)
	}
	var received envelope[In]
	// A body of another shape is an error that leaves the version readable.
	err = json.Unmarshal(c.lines.Bytes(), &received)
	if received.Version != Version && (err == nil || received.Version != 0) {
		return message, fmt.Errorf("versions %d and %d of the launcher's protocol have met: %w", received.Version, Version, ErrVersion)
	}
	if err != nil {
		return message, fmt.Errorf("a malformed message: %w", err)
	}
	return received.Body, nil
}

// ErrGone means that a launcher has ended, or never was.
var ErrGone = errors.New("the launcher has gone")

// Ask sends a request and waits for the answer. If ctx ends first, it closes c.
func Ask(ctx context.Context, c *Client, request Request) (Reply, error) {
	keep := context.AfterFunc(ctx, func() { c.Close() })
	var reply Reply
	err := c.Send(request)
	if err == nil {
		reply, err = c.Recv()
	}
	switch {
	case !keep():
		return Reply{}, ctx.Err()
	case isHangUp(err):
		return Reply{}, ErrGone
	case reply.Error != "":
		return reply, errors.New(reply.Error)
	case err == nil && !reply.answers(request.Op):
		return Reply{}, fmt.Errorf("the launcher's answer to %q is incomplete", request.Op)
	}
	return reply, err
}

func (r Reply) answers(op Op) bool {
	switch op {
	case Hello:
		return r.Key != ""
	case Tether, RollCall:
		return true
	case Wait, Kill:
		return r.Outcome != nil
	case Describe:
		return r.Launch != nil
	default:
		return r.World != nil
	}
}

// Call is Ask on a connection of its own.
func Call(ctx context.Context, address string, request Request) (Reply, error) {
	c, err := Dial(ctx, address)
	if err != nil {
		return Reply{}, err
	}
	defer c.Close()
	reply, err := Ask(ctx, c, request)
	if err == nil && request.Op == Spawn {
		err = c.Send(Request{Op: Noted})
	}
	return reply, err
}
