package spindle

// Contact is what it takes to reach one run of one node.
type Contact struct {
	// Name is the node's [Node.Name]. It only stands for the node in errors.
	Name string `json:"name"`
	// ID is its [Node.ID].
	ID string `json:"id"`
	// Addr is the Addr of one of its listeners.
	Addr string `json:"addr"`
}

// ID is random, and differs for each node and each run of a program, whatever
// their names. It is no secret: every peer learns it.
func (n *Node) ID() string { return n.control.ID() }

// PeerID is the other node's [Node.ID]. It is the peer's own claim, and is empty
// while a connection that is declared by name has not been made.
func (c *Conn) PeerID() string { return c.control().Info().PeerID }

// DeclareContact is [Node.Declare] for one run of a node that is known to have
// listened, and gives another connection than Declare does. It never reaches a
// later run, and if nobody listens at the address, calls return ErrPeerLost at
// once. The same connection is returned until it has ended and its messages have
// been received.
func (n *Node) DeclareContact(peer Contact) (*Conn, error) {
	return wrapConn(n.control.DeclareID(peer.ID, peer.Name, peer.Addr))
}
