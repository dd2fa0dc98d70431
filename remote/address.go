package remote

import (
	"crypto/rand"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// noHost is the address of a PID from a system without a remote. Every system
	// takes it for its own.
	noHost = "nonhost"
	// privateSuffix ends an address that is reached only over a connection that
	// exists. RFC 6761 keeps the domain from ever resolving.
	privateSuffix = ".spindle.invalid:0"
)

func newPrivateAddress() string { return strings.ToLower(rand.Text()) + privateSuffix }

func isPrivate(address string) bool { return strings.HasSuffix(address, privateSuffix) }

// wellFormed leaves the finer points of an address to Dial.
func wellFormed(address string) bool {
	return len(address) <= maxName && strings.Contains(address, ":") &&
		utf8.ValidString(address) && !strings.ContainsFunc(address, unicode.IsControl)
}

// isReserved reports whether id is closed to peers: the node's own actors, and
// Proto.Actor's guardians, which panic at a user message.
func isReserved(id string) bool {
	return strings.HasPrefix(id, "spindle") || strings.HasPrefix(id, "guardian$")
}

func isFuture(id string) bool { return strings.HasPrefix(id, "future$") }
