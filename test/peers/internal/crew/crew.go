// Package crew starts the processes of a run and keeps them in step.
//
// Each process, in Go or C, connects to a Unix socket and exchanges lines:
//
//	hello RANK             first, and once
//	            JOB        or "quit"
//	meet NOTE              any number of times, by all
//	            NOTES      everyone's, by rank, between tabs
//	ready                  set up, checked and warm
//	            go
//	result TALLY           and back to JOB
//
// A process that waits for a line is asleep, so that it disturbs neither a
// probe nor another crew. A process ends when its socket does.
package crew

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spindle-go/spindle/test/peers/internal/host"
	"github.com/spindle-go/spindle/test/peers/internal/job"
)

const (
	// quitGrace is how long processes have to end in order.
	quitGrace = 15 * time.Second
	// writeGrace bounds a write, which an empty socket takes at once.
	writeGrace = 5 * time.Second
)

// Crew is a set of running processes. After an error it has been stopped.
type Crew struct {
	dir       string
	listener  net.Listener
	processes []*host.Process
	conns     []net.Conn // by rank
	events    chan event
	// ctx ends when the crew is stopped, and with it every goroutine in readers.
	ctx     context.Context
	cancel  context.CancelFunc
	readers sync.WaitGroup
}

// event is a line from a process, or the end of one.
type event struct {
	conn net.Conn
	rank int
	line string
	err  error
}

// Start runs the commands that launch returns, and waits for size processes
// to connect to socket. They may keep files in the socket's folder.
func Start(ctx context.Context, size int, launch func(socket string) []host.Command) (*Crew, error) {
	dir, err := os.MkdirTemp("", "peers")
	if err != nil {
		return nil, err
	}
	socket := filepath.Join(dir, "control")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	c := &Crew{dir: dir, listener: listener, conns: make([]net.Conn, size), events: make(chan event)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.readers.Go(c.accept)
	for _, command := range launch(socket) {
		p, err := host.Start(command)
		if err != nil {
			return nil, c.fail(err)
		}
		c.processes = append(c.processes, p)
		c.readers.Go(func() {
			<-p.Done()
			c.post(event{err: errors.New("a process ended early")})
		})
	}
	if _, _, err := c.gather(ctx); err != nil {
		return nil, c.fail(err)
	}
	return c, nil
}

// Prepare gives every process its job, and returns when all are ready.
func (c *Crew) Prepare(ctx context.Context, jobLine string) error {
	_, err := c.exchange(ctx, jobLine, "ready")
	return err
}

// Run starts the prepared job, and returns the tallies by rank.
func (c *Crew) Run(ctx context.Context) ([]job.Tally, error) {
	results, err := c.exchange(ctx, "go", "result")
	if err != nil {
		return nil, err
	}
	tallies := make([]job.Tally, len(results))
	for rank, result := range results {
		if tallies[rank], err = job.ParseTally(result); err != nil {
			return nil, c.fail(err)
		}
	}
	return tallies, nil
}

// Stopped reports whether the crew has failed or been closed.
func (c *Crew) Stopped() bool { return c.ctx.Err() != nil }

// Close asks the processes to end, and reports any that does not end well.
func (c *Crew) Close() error {
	if c.Stopped() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), quitGrace)
	defer cancel()
	err := c.broadcast("quit")
	for _, p := range c.processes {
		err = errors.Join(err, p.Wait(ctx))
	}
	return errors.Join(err, c.stop())
}

// exchange sends line, and serves meetings until all have answered with verb.
func (c *Crew) exchange(ctx context.Context, line, verb string) ([]string, error) {
	for {
		if err := c.broadcast(line); err != nil {
			return nil, c.fail(err)
		}
		got, rests, err := c.gather(ctx)
		switch {
		case err != nil:
			return nil, c.fail(fmt.Errorf("waiting for %q: %w", verb, err))
		case got == verb:
			return rests, nil
		case got != "meet":
			return nil, c.fail(fmt.Errorf("the processes said %q, not %q", got, verb))
		}
		line = strings.Join(rests, "\t")
	}
}

// gather takes one line from each process. All must begin with the same verb.
func (c *Crew) gather(ctx context.Context) (verb string, rests []string, err error) {
	rests = make([]string, len(c.conns))
	heard := make([]bool, len(c.conns))
	for i := range rests {
		var e event
		select {
		case e = <-c.events:
		case <-ctx.Done():
			e.err = context.Cause(ctx)
		}
		if e.err != nil {
			return "", nil, e.err
		}
		said, rest, _ := strings.Cut(e.line, " ")
		if heard[e.rank] || i > 0 && said != verb {
			return "", nil, fmt.Errorf("rank %d is out of step: %q", e.rank, e.line)
		}
		verb, rests[e.rank], heard[e.rank], c.conns[e.rank] = said, rest, true, e.conn
	}
	return verb, rests, nil
}

func (c *Crew) broadcast(line string) error {
	var err error
	for _, conn := range c.conns {
		err = errors.Join(err, conn.SetWriteDeadline(time.Now().Add(writeGrace)))
		_, failed := fmt.Fprintln(conn, line)
		err = errors.Join(err, failed)
	}
	return err
}

func (c *Crew) accept() {
	for range len(c.conns) {
		conn, err := c.listener.Accept()
		if err != nil {
			c.post(event{err: err})
			return
		}
		context.AfterFunc(c.ctx, func() { conn.Close() })
		c.readers.Go(func() { c.post(event{err: c.read(conn)}) })
	}
}

// read passes on the lines of one process, and returns why they ended.
func (c *Crew) read(conn net.Conn) error {
	lines := bufio.NewScanner(conn)
	lines.Scan()
	rank, err := strconv.Atoi(strings.TrimPrefix(lines.Text(), "hello "))
	if err != nil || rank < 0 || rank >= len(c.conns) {
		return fmt.Errorf("bad greeting %q", lines.Text())
	}
	for more := true; more; more = lines.Scan() {
		c.post(event{conn: conn, rank: rank, line: lines.Text()})
	}
	return fmt.Errorf("rank %d hung up", rank)
}

func (c *Crew) post(e event) {
	select {
	case c.events <- e:
	case <-c.ctx.Done():
	}
}

// fail stops the crew, and adds to err what the processes printed.
func (c *Crew) fail(err error) error {
	err = errors.Join(err, c.stop())
	for i, p := range c.processes {
		if output := p.Output(); output != "" {
			err = fmt.Errorf("%w; process %d printed %q", err, i, output)
		}
	}
	return err
}

func (c *Crew) stop() error {
	c.cancel()
	c.listener.Close()
	for _, p := range c.processes {
		p.Stop()
	}
	c.readers.Wait()
	return os.RemoveAll(c.dir)
}
