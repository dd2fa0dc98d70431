package local

import "golang.org/x/sys/unix"

// PeerOf is Peer for a descriptor.
func PeerOf(fd int) *Process {
	cred, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return nil
	}
	pid, _ := unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID) // 0 once the peer has gone
	return &Process{UID: int(cred.Uid), GID: int(cred.Groups[0]), PID: max(pid, 0)}
}

// standsForOthers is false where there are no user namespaces.
func standsForOthers(int) bool { return false }
