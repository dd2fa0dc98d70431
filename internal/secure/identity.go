package secure

import (
	"bytes"
	"crypto/x509"
	"net"
	"net/url"
	"slices"

	"github.com/spindle-go/spindle/internal/local"
)

// Identity is what TLS and the kernel say of a peer.
type Identity struct {
	// Certificates are the ones that the peer showed, its own first.
	Certificates []*x509.Certificate
	// Chained says that an authority has vouched for the names in the first.
	Chained bool
	// SharedKey says that the peer holds our key.
	SharedKey bool
	// Process is nil unless the socket is a Unix socket.
	Process *Process
}

// Process is the other end of a Unix socket, as our namespaces number it.
type Process = local.Process

// Identify describes the peer of sock, which is a plain socket or one that c's
// Handshake has returned.
func (c *Config) Identify(sock net.Conn) Identity {
	var id Identity
	if conn, ok := sock.(*Conn); ok {
		state := conn.tls.ConnectionState()
		id.Certificates, id.Chained, id.SharedKey = state.PeerCertificates, len(state.VerifiedChains) > 0, c.shared
		sock = conn.socket
	}
	id.Process = PeerProcess(sock)
	return id
}

// PeerProcess returns nil unless sock is an open Unix socket.
func PeerProcess(sock net.Conn) *Process {
	if unixSock, ok := sock.(*net.UnixConn); ok {
		return local.Peer(unixSock)
	}
	return nil
}

// OurUser reports whether the peer is known to run as the same user as we do.
func (id Identity) OurUser() bool { return id.Process.SameUser() }

// Same reports whether the peer id may take the place of the peer other. A
// renewed certificate may, and so may a process restored under another pid.
func (id Identity) Same(other Identity) bool {
	if (id.Process == nil) != (other.Process == nil) || id.Process != nil && id.Process.UID != other.Process.UID {
		return false
	}
	if len(id.Certificates) == 0 || len(other.Certificates) == 0 {
		return len(id.Certificates) == len(other.Certificates)
	}
	a, b := id.Certificates[0], other.Certificates[0]
	return bytes.Equal(a.RawSubjectPublicKeyInfo, b.RawSubjectPublicKeyInfo) || id.Chained && other.Chained && sameNames(a, b)
}

func sameNames(a, b *x509.Certificate) bool {
	return bytes.Equal(a.RawSubject, b.RawSubject) &&
		slices.Equal(a.DNSNames, b.DNSNames) &&
		slices.Equal(a.EmailAddresses, b.EmailAddresses) &&
		slices.EqualFunc(a.IPAddresses, b.IPAddresses, net.IP.Equal) &&
		slices.EqualFunc(a.URIs, b.URIs, func(x, y *url.URL) bool { return x.String() == y.String() })
}
