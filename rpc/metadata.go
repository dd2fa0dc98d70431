package rpc

import (
	"context"
	"maps"

	"github.com/spindle-go/spindle"
)

// Metadata is what a call carries beside its request, such as a token or a trace
// id: any bytes, up to 8 KiB in all.
type Metadata map[string]string

type (
	outgoingKey struct{}
	callKey     struct{}
)

// outgoing is immutable, so it is encoded once for any number of calls.
type outgoing struct {
	pairs   Metadata
	encoded []byte
}

// WithMetadata returns a context whose calls carry md, in addition to or in place
// of what ctx gives them. What a handler was sent is not passed on by itself.
func WithMetadata(ctx context.Context, md Metadata) context.Context {
	pairs := Metadata{}
	if earlier, ok := ctx.Value(outgoingKey{}).(*outgoing); ok {
		maps.Copy(pairs, earlier.pairs)
	}
	maps.Copy(pairs, md)
	return context.WithValue(ctx, outgoingKey{}, &outgoing{pairs, encodeMetadata(pairs)})
}

func outgoingMetadata(ctx context.Context) []byte {
	if out, ok := ctx.Value(outgoingKey{}).(*outgoing); ok {
		return out.encoded
	}
	return nil
}

// MetadataFrom returns a copy of what the caller sent, given a handler's context.
// It is nil if there is none.
func MetadataFrom(ctx context.Context) Metadata {
	c, ok := ctx.Value(callKey{}).(*call)
	if !ok || len(c.metadata) == 0 {
		return nil
	}
	md := Metadata{}
	walkMetadata(c.metadata, func(key, value []byte) { md[string(key)] = string(value) })
	return md
}

// Peer is the node that has made a call.
type Peer struct {
	// Conn is its connection, over which [NewClientOn] can call back.
	Conn *spindle.Conn
	// Name is only what it claims.
	Name string
	// Identity is what is proven about it.
	Identity spindle.Identity
}

// PeerFrom says who is calling, given a handler's context. For any other context
// ok is false.
func PeerFrom(ctx context.Context) (peer Peer, ok bool) {
	c, ok := ctx.Value(callKey{}).(*call)
	if !ok {
		return Peer{}, false
	}
	conn := c.session.caller.conn
	return Peer{Conn: conn, Name: conn.PeerName(), Identity: conn.PeerIdentity()}, true
}
