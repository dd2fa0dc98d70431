package spindle

import (
	"crypto/x509"
	"slices"
)

// Identity is what is proven about a peer, where [Conn.PeerName] is only what it
// claims. On a TCP socket with neither Config.Key nor Config.TLS it is empty.
type Identity struct {
	// SharedKey says that the peer holds this node's Config.Key.
	SharedKey bool
	// Certificates are the ones that the peer showed, its own first. They have
	// passed the checks of Config.TLS. With Config.Key there is one, the same on
	// every node. They are shared, so do not change them.
	Certificates []*x509.Certificate
	// Process says that the nodes met on a Unix socket, and that the kernel has
	// given UID, GID and PID. Otherwise those are -1.
	Process bool
	// UID and GID are the effective ids that the peer had when it dialled or
	// began to listen, as this process's user namespace numbers them.
	UID, GID int
	// PID is 0 for a peer outside this process's pid namespace.
	PID int
}

// PeerIdentity says who is at the other end. It is empty until a declared
// connection is made.
func (c *Conn) PeerIdentity() Identity {
	peer := c.control().Info().Identity
	id := Identity{SharedKey: peer.SharedKey, Certificates: slices.Clone(peer.Certificates), UID: -1, GID: -1, PID: -1}
	if p := peer.Process; p != nil {
		id.Process, id.UID, id.GID, id.PID = true, p.UID, p.GID, p.PID
	}
	return id
}
