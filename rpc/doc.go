// Package rpc makes typed calls between nodes. Both sides share a [Method]; a
// [Server] has a function registered for it, and a [Client] calls it:
//
//	var Get = rpc.JSON[GetRequest, GetResponse]("kv.Get")
//
//	err := rpc.Register(server, Get, store.get)
//	addr, err := server.Listen("127.0.0.1:7000") // the node's own Listen serves no calls
//
//	client, err := rpc.NewClient(node, rpc.ClientConfig{}, addr)
//	response, err := rpc.Call(ctx, client, Get, GetRequest{Key: "a"})
//
// A call runs at most once. It is sent again only if it provably never started;
// any other call that loses its server fails with [ErrOutcomeUnknown].
//
// A server never stops reading, so a cancel always gets through, and what it has
// no room for waits at the client. Every request is answered once, and a client
// takes that answer even if the caller has gone, so nothing piles up.
//
// A caller polls for its own reply, and the goroutine that receives a request
// runs its handler unless the method has been slow. A quick call thus meets no
// channel or other goroutine.
package rpc
