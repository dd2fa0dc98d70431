package plugintest

import (
	"context"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
)

// These checks concern a link that is a SocketReturner. Any other has only to
// carry frames.

func (e *end) returnsSocket() bool {
	_, ok := e.link.(plugins.SocketReturner)
	return ok && e.taken
}

// handBack takes the place of close.
func (e *end) handBack(ctx context.Context) (net.Conn, error) {
	e.forget()
	defer e.closed.Store(true)
	conn, err := e.link.(plugins.SocketReturner).ReturnSocket(ctx)
	if err == nil {
		e.rig.Cleanup(func() { conn.Close() })
	}
	return conn, err
}

// resume returns the socket, writes to it at once, and runs the next handshake.
func (e *end) resume(next **side) error {
	ctx, cancel := context.WithTimeout(context.Background(), e.rig.patience)
	defer cancel()
	conn, err := e.handBack(ctx)
	if err != nil {
		return err
	}
	if got, want := fmt.Sprintf("%T", conn), fmt.Sprintf("%T", e.conn); got != want {
		return fmt.Errorf("ReturnSocket gave a %s for a %s", got, want)
	}
	const word = "first"
	got := make([]byte, len(word))
	_ = conn.SetDeadline(time.Now().Add(e.rig.patience)) // a closed socket fails below
	if _, err = io.WriteString(conn, word); err == nil {
		_, err = io.ReadFull(conn, got)
	}
	if err != nil || string(got) != word {
		return fmt.Errorf("the returned socket began with %q, not %q: %w", got, word, err)
	}
	*next = &side{session: session{conn: conn, dialer: e.dialer, peer: e.peer}, transport: e.transport}
	(*next).connect(ctx)
	return (*next).err
}

func (r *rig) restart(sides [2]*side) (a, b *end) {
	a, b = r.adopt(sides[0]), r.adopt(sides[1])
	a.start()
	b.start()
	return a, b
}

func returnedSocketIsInStep(r *rig) {
	au := newAuthor(40)
	a, b := r.started()
	r.transfer(a, b, au.mixed(5)...)
	if !a.returnsSocket() {
		return
	}
	// Both directions are full, and the receiver is within a frame.
	jam := func(from, to *end, next func() item) {
		_, err := to.receiver(from.stall(next).script...).step()
		require.NoError(r, err)
	}
	for _, leave := range []func(from, to *end){
		func(*end, *end) {},
		func(from, to *end) { jam(from, to, func() item { return au.frame(5000) }) },
		func(from, to *end) { jam(from, to, func() item { return au.bulk(maxBulk) }) },
	} {
		leave(a, b)
		leave(b, a)
		var next [2]*side
		r.together(func() error { return a.resume(&next[0]) }, func() error { return b.resume(&next[1]) })
		a, b = r.restart(next)
		r.transfer(a, b, au.mixed(5)...)
		r.transfer(b, a, au.mixed(5)...)
	}
}

func peerReturnsFirst(r *rig) {
	au := newAuthor(41)
	a, b := r.started()
	r.transfer(a, b, au.mixed(5)...)
	if !a.returnsSocket() {
		return
	}
	b.armIdle()
	var next [2]*side
	r.together(func() error { return a.resume(&next[0]) }, func() error {
		select {
		case <-b.woken:
		case <-time.After(briefly):
		}
		b.link.Disarm()
		if f, err := b.link.Recv(); f != nil || err != nil {
			return fmt.Errorf("the peer's ReturnSocket gave Recv the frame %v and the error %w", f, err)
		}
		return b.resume(&next[1])
	})
	a, b = r.restart(next)
	r.transfer(b, a, au.mixed(5)...)
}

func returnWithoutPeer(r *rig) {
	a, b := r.started()
	r.transfer(a, b, newAuthor(42).frame(8))
	if !a.returnsSocket() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), briefly/10)
	defer cancel()
	_, err := a.handBack(ctx)
	require.ErrorIs(r, err, context.DeadlineExceeded)
	b.requireBroken()

	a, b = r.started()
	b.close()
	ctx, cancel = context.WithTimeout(context.Background(), r.patience)
	defer cancel()
	_, err = a.handBack(ctx)
	require.Error(r, err)
	require.NoError(r, ctx.Err(), "ReturnSocket did not notice the peer's Close")
}
