// Package doors tests remote, rpc, stream and pubsub together: on one connection,
// beside a program's own wildcard receives, a stall in one holds up no other.
package doors
