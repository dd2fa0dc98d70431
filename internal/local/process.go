// Package local asks the kernel about this host's Unix sockets: which there are, who is at
// the other end of one, and which files have come through it.
//
// Every "same user only" check is SameUser, which says no wherever the kernel leaves a doubt.
package local

import (
	"os"
	"syscall"
)

// Process is the other end of a Unix socket, as this process's namespaces number it.
type Process struct {
	// PID is 0 if the kernel does not say.
	UID, GID, PID int
}

// Peer returns who is at the other end of a Unix socket, or nil if the kernel does not say.
func Peer(socket syscall.Conn) (p *Process) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { p = PeerOf(int(fd)) }) // fails only if it is closed
	}
	return p
}

// SameUser reports whether p, which may be nil, is certain to be this process's user.
func (p *Process) SameUser() bool {
	return p != nil && p.UID == os.Geteuid() && !standsForOthers(p.UID)
}
