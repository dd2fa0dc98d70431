package group

import (
	"context"
	"errors"
	"fmt"

	"github.com/spindle-go/spindle"
)

// Status describes a message.
type Status struct {
	// Rank is the member that it came from, or went to.
	Rank int
	// Tag is its tag.
	Tag spindle.Tag
	// N bytes were copied of the Len that were sent. A probe copies none.
	N, Len int
}

// Send is [spindle.Conn.Send] to a rank, which may be this process's own.
func (g *Group) Send(ctx context.Context, rank int, tag spindle.Tag, data []byte) error {
	l, err := g.link(rank)
	if err == nil {
		err = l.out.Send(ctx, tag, data)
	}
	return g.directError("Send", rank, l, err)
}

// Recv is [spindle.Conn.Recv] from a rank, or from AnySource. The messages of a member
// that has gone can still be received. After them, a receive from it returns a
// [*LostError], and so does one from AnySource that would wait: see [Group.AckLost].
func (g *Group) Recv(ctx context.Context, rank int, m spindle.Match, buf []byte) (Status, error) {
	if rank == AnySource {
		if err := ctx.Err(); err != nil {
			return Status{}, err
		}
		return g.PostRecv(rank, m, buf).complete(ctx)
	}
	var st spindle.Status
	l, err := g.link(rank)
	if err == nil {
		st, err = l.in.Recv(ctx, m, buf)
	}
	return Status{Rank: rank, Tag: st.Tag, N: st.N, Len: st.Len}, g.directError("Recv", rank, l, err)
}

// SendRecv sends to one rank while it receives from another, so that no size of message
// can deadlock a ring of such calls. If it fails, either half may have had its effect.
func (g *Group) SendRecv(ctx context.Context, to int, tag spindle.Tag, data []byte, from int, m spindle.Match, buf []byte) (Status, error) {
	if err := ctx.Err(); err != nil {
		return Status{}, err
	}
	if !g.has(from) && from != AnySource {
		return g.Recv(ctx, from, m, buf)
	}
	r := g.PostRecv(from, m, buf)
	if err := g.Send(ctx, to, tag, data); err != nil {
		r.Cancel()
		_, _ = r.complete(context.Background()) // the send's error is the one to tell
		return Status{}, err
	}
	return r.complete(ctx)
}

// RecvMessage is Recv for a message of unknown size, which it allocates as
// [spindle.Conn.RecvMessage] does.
func (g *Group) RecvMessage(ctx context.Context, rank int, m spindle.Match) ([]byte, Status, error) {
	var data []byte
	st, err := g.await(ctx, "RecvMessage", rank, m, func(ctx context.Context, from source) (spindle.Status, error) {
		msg, err := from.RecvMessage(ctx, m)
		data = msg.Data
		return spindle.Status{Conn: msg.Conn, Tag: msg.Tag, N: len(data), Len: len(data)}, err
	})
	return data, st, err
}

// Probe waits for a message that Recv would take, and describes it. It takes nothing.
func (g *Group) Probe(ctx context.Context, rank int, m spindle.Match) (Status, error) {
	return g.await(ctx, "Probe", rank, m, func(ctx context.Context, from source) (spindle.Status, error) { return from.Probe(ctx, m) })
}

// TryProbe is Probe, but returns spindle.ErrWouldBlock instead of waiting.
func (g *Group) TryProbe(rank int, m spindle.Match) (Status, error) {
	return g.await(context.Background(), "TryProbe", rank, m, func(ctx context.Context, from source) (spindle.Status, error) {
		st, err := from.TryProbe(m)
		if errors.Is(err, spindle.ErrWouldBlock) && ctx.Err() != nil {
			err = ctx.Err()
		}
		return st, err
	})
}

// source is a connection, or a space for AnySource.
type source interface {
	RecvMessage(context.Context, spindle.Match) (spindle.Message, error)
	Probe(context.Context, spindle.Match) (spindle.Status, error)
	TryProbe(spindle.Match) (spindle.Status, error)
}

// interruption ends a wait on AnySource, unless its message is there.
type interruption struct {
	space  *spindle.Space
	match  spindle.Match
	cancel context.CancelFunc
}

func (i *interruption) Cancel() bool {
	if _, err := i.space.TryProbe(i.match); err == nil {
		return false
	}
	i.cancel()
	return true
}

// await makes a blocking call that has no posted form.
func (g *Group) await(ctx context.Context, name string, rank int, m spindle.Match, call func(context.Context, source) (spindle.Status, error)) (Status, error) {
	if rank != AnySource {
		var st spindle.Status
		l, err := g.link(rank)
		if err == nil {
			st, err = call(ctx, l.in)
		}
		return g.outcome(name, rank, l, st, err)
	}
	if err := g.checkSuccessors(); err != nil {
		return g.outcome(name, rank, nil, spindle.Status{}, err)
	}
	inner, cancel := context.WithCancel(ctx)
	defer cancel()
	w := &wildcard{canceler: &interruption{g.direct, m, cancel}}
	g.watch(w)
	st, err := call(inner, g.direct)
	if why := g.unwatch(w); why != nil && errors.Is(err, context.Canceled) {
		err = why
	}
	return g.outcome(name, rank, nil, st, err)
}

// outcome is the result of a receive on l, or from AnySource.
func (g *Group) outcome(name string, rank int, l *link, st spindle.Status, err error) (Status, error) {
	status := Status{Rank: rank, Tag: st.Tag, N: st.N, Len: st.Len}
	if rank == AnySource && st.Conn != nil {
		p := g.sender(st.Conn)
		if p == nil || g.FromWorldRank(p.place) == Undefined {
			return status, g.failed(name, fmt.Errorf("%w: %q", errStranger, st.Conn.PeerName()))
		}
		if status.Rank = g.FromWorldRank(p.place); err != nil {
			l = &link{peer: p}
		}
	}
	return status, g.directError(name, rank, l, err)
}

func (g *Group) directError(name string, rank int, l *link, err error) error {
	if err == nil {
		return nil
	}
	return g.explainDirect(name, rank, l, err)
}

func (g *Group) explainDirect(name string, rank int, l *link, err error) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, spindle.ErrWouldBlock) {
		return err
	}
	if _, named := errors.AsType[*LostError](err); !named {
		var p *peer
		if l != nil {
			p = l.peer
		}
		err = g.cause(p, err)
		if _, gone := errors.AsType[*LostError](err); gone && l != nil && l.in != nil && name != "Send" {
			if st, none := l.in.TryProbe(spindle.AnyTag); none == nil {
				err = fmt.Errorf("%w; its message with tag %d is unread", err, st.Tag)
			}
		}
	}
	if rank == AnySource {
		return g.failed(name+"(AnySource)", err)
	}
	return g.failed(fmt.Sprintf("%s(rank %d)", name, rank), err)
}
