// Package pmi is a client of version 1 of the Process Management Interface, which
// MPICH's Hydra and Slurm's pmi2 plugin both serve.
//
// A message is a line of name=value words, the first of them cmd. The client sends
// one request and reads its answer; only the end of a barrier that was given up may
// come out of turn. Every call honours its context. A Client is for one goroutine.
package pmi

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"
)

// maxLine is well above the longest value that a launcher takes, 1 KiB.
const maxLine = 64 << 10

var errRefused = errors.New("the launcher refused")

// Client is a process's connection to its launcher.
type Client struct {
	conn net.Conn
	in   *bufio.Reader
	// partial is the start of a line whose reading was interrupted.
	partial []byte

	store string
	// The launcher's limits, without the NUL that it counts.
	maxKey, maxValue int
}

// NewClient takes over conn.
func NewClient(conn net.Conn) *Client { return &Client{conn: conn, in: bufio.NewReader(conn)} }

// message has the values of a line by name.
type message map[string]string

// parseMessage passes over words without =, since the text of a refusal may have spaces.
func parseMessage(line string) message {
	m := make(message)
	for word := range strings.FieldsSeq(line) {
		if name, value, ok := strings.Cut(word, "="); ok {
			m[name] = value
		}
	}
	return m
}

// ok knows both ways in which launchers report a failure.
func (m message) ok() bool {
	return (m["rc"] == "" || m["rc"] == "0") && (m["info"] == "" || m["info"] == "ok")
}

// call sends the command with its arguments, and reads answers of the wanted kinds
// into one message. A refusal is errRefused.
func (c *Client) call(ctx context.Context, command, arguments string, want ...string) (message, error) {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = c.conn.SetDeadline(time.Unix(1, 0)) // if it is closed, nothing waits
		close(interrupted)
	})
	answer, err := c.exchange(strings.TrimSpace("cmd="+command+" "+arguments), want)
	if !stop() {
		<-interrupted
		_ = c.conn.SetDeadline(time.Time{}) // the next call finds out if it is closed
		if err != nil {
			err = ctx.Err()
		}
	}
	if err == nil && !answer.ok() {
		err = fmt.Errorf("%w: rc %.16q: %.200q", errRefused, answer["rc"], answer["msg"]+answer["info"])
	}
	if err != nil {
		return nil, fmt.Errorf("PMI %s: %w", command, err)
	}
	return answer, nil
}

func (c *Client) exchange(request string, want []string) (message, error) {
	if _, err := c.conn.Write([]byte(request + "\n")); err != nil {
		return nil, fmt.Errorf("the launcher has hung up: %w", err)
	}
	// The answers are parsed as one, in which a later value replaces an earlier.
	var lines string
	for len(want) > 0 {
		line, err := c.readLine()
		if err != nil {
			return nil, err
		}
		switch kind := parseMessage(line)["cmd"]; kind {
		case want[0]:
			lines, want = lines+line, want[1:]
		case "barrier_out":
		default:
			return nil, fmt.Errorf("the launcher answered with %.64q, not %s", kind, want[0])
		}
	}
	return parseMessage(lines), nil
}

func (c *Client) readLine() (string, error) {
	for len(c.partial) < maxLine {
		piece, err := c.in.ReadSlice('\n')
		c.partial = append(c.partial, piece...)
		if err == nil {
			line := string(c.partial)
			c.partial = c.partial[:0]
			return line, nil
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return "", fmt.Errorf("the launcher has hung up: %w", err)
		}
	}
	return "", fmt.Errorf("the launcher sent a line of over %d bytes", maxLine)
}
