// Package kv is what the sidecar and its clients share: methods and error codes.
package kv

import "github.com/spindle-go/spindle/rpc"

// Address is the default place to meet, in a volume that both containers mount.
const Address = "unix:/run/kv/kv.sock"

// Entry is a key with its value.
type Entry struct{ Key, Value string }

// ErrFull means that the store has no room for an entry.
const ErrFull rpc.Code = "kv: full"

var (
	// Put stores an entry.
	Put = rpc.JSON[Entry, struct{}]("kv.Put")
	// Get returns a key's value, or rpc.ErrNotFound.
	Get = rpc.JSON[string, string]("kv.Get")
	// Await returns a key's value, and waits for a Put if there is none.
	Await = rpc.JSON[string, string]("kv.Await")
)
