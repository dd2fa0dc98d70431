package snapwire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/snapshot"
)

var (
	// ErrGone means that the node has closed, or its process has ended.
	ErrGone = errors.New("it has gone")
	// ErrStopped means that a signal has stopped its process.
	ErrStopped = errors.New("it is stopped")
	// ErrSilent means that the time has run out.
	ErrSilent = errors.New("it does not answer")
)

// Ask returns one process or more.
func (s Socket) Ask(ctx context.Context, request Request) ([]snapshot.Process, error) {
	reply, err := s.exchange(ctx, request)
	switch {
	case errors.Is(err, unix.ECONNREFUSED):
		removeStale(s.address().Name)
		return nil, ErrGone
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, io.EOF), errors.Is(err, unix.EPIPE), errors.Is(err, unix.ECONNRESET):
		return nil, ErrGone
	case err != nil && ctx.Err() != nil, errors.Is(err, unix.EAGAIN): // its backlog is full
		return nil, ErrSilent
	case err != nil:
		return nil, err
	case len(reply.Processes) == 0:
		return nil, fmt.Errorf("it refuses: %.1024s", reply.Error)
	}
	return reply.Processes, nil
}

func (s Socket) exchange(ctx context.Context, request Request) (Reply, error) {
	var dialer net.Dialer
	c, err := dialer.DialUnix(ctx, "unix", nil, s.address())
	if err != nil {
		return Reply{}, err
	}
	defer closeWith(ctx, c)()
	switch pid, err := checkUser(c); {
	case err != nil:
		return Reply{}, err
	case stopped(pid):
		return Reply{}, ErrStopped
	}
	if err := write(c, request); err != nil {
		return Reply{}, err
	}
	return read[Reply](c, maxReplyBytes)
}

// closeWith closes c when ctx ends. The function that it returns does so at once, and
// leaves no goroutine.
func closeWith(ctx context.Context, c io.Closer) func() {
	closed := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		c.Close()
		close(closed)
	})
	return func() {
		if stop() {
			c.Close()
		} else {
			<-closed
		}
	}
}
