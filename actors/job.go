package actors

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// job is a piece of a connection's I/O, which runs in a goroutine because nothing
// interrupts an actor that blocks. A connection has one at most.
type job struct {
	cancel context.CancelFunc
	done   chan struct{}
	result outcome // the goroutine's until done is closed
}

// startJob runs f for up to limit, and then tells the actor jobDone.
func (a *connActor) startJob(limit time.Duration, f func(context.Context) outcome) {
	a.stopJob()
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	j := &job{cancel: cancel, done: make(chan struct{})}
	a.job = j
	go func() {
		defer a.conn.mailbox.tell(jobDone{j})
		defer close(j.done)
		defer cancel()
		if err := guard(a.node.log, "a connection's I/O", func() error { j.result = f(ctx); return nil }); err != nil {
			j.result.err = err
		}
	}()
}

// awaitJob is the behaviour of a state that lasts as long as its job. It returns
// what the job left, if this message says that it is done.
func (a *connActor) awaitJob(ctx actor.Context) (outcome, bool) {
	if msg, ok := ctx.Message().(jobDone); ok {
		return a.finishJob(msg)
	}
	a.always(ctx)
	return outcome{}, false
}

// finishJob returns what a job left, unless it has been stopped since.
func (a *connActor) finishJob(msg jobDone) (outcome, bool) {
	if msg.job != a.job {
		return outcome{}, false
	}
	a.job = nil
	return msg.job.result, true
}

// stopJob ends the job, and closes what it has made.
func (a *connActor) stopJob() {
	if j := a.job; j != nil {
		a.job = nil
		j.cancel()
		<-j.done
		j.result.close(a.node)
	}
}

// These are all that is written on the handshake's socket outside a handshake.
const (
	// resumeByte is sent once by each side to end a suspension.
	resumeByte = 'R'
	// abortByte tells a peer with Reconnect not to wait.
	abortByte = 'A'
)

var errAbortedThere = errors.New("it has aborted the connection")

// writeByte does not wait, since the socket is empty. A failure is the reader's
// to find.
func (a *connActor) writeByte(b byte) {
	_ = a.sock.SetWriteDeadline(time.Now().Add(a.node.opts.Settings.HandshakeTimeout))
	_, _ = a.sock.Write([]byte{b})
	_ = a.sock.SetWriteDeadline(time.Time{})
}

// socketReader waits for such a byte on a socket that carries no frames. That is
// also how a connection whose link has no socket learns that the peer died.
type socketReader struct {
	done chan struct{}
	err  error // written before done is closed; nil if resumeByte came
}

func (a *connActor) readSocket() {
	r := &socketReader{done: make(chan struct{})}
	a.reader = r
	go func(sock net.Conn) {
		defer a.conn.mailbox.tell(socketSpoke{r})
		defer close(r.done)
		var b [1]byte
		switch _, r.err = io.ReadFull(sock, b[:]); {
		case errors.Is(r.err, io.EOF):
			r.err = errors.New("it has exited or aborted the connection")
		case r.err == nil && b[0] == abortByte:
			r.err = errAbortedThere
		case r.err == nil && b[0] != resumeByte:
			r.err = errors.New("it wrote to the handshake's socket after the handshake")
		}
	}(a.sock)
}
