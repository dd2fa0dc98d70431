package local

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// PeerOf is Peer for a descriptor.
func PeerOf(fd int) *Process {
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return nil
	}
	return &Process{UID: int(cred.Uid), GID: int(cred.Gid), PID: int(cred.Pid)}
}

// standsForOthers reports whether the kernel also gives uid for the users that
// our user namespace does not map.
func standsForOthers(uid int) bool {
	overflow := "65534"
	if text, err := os.ReadFile("/proc/sys/kernel/overflowuid"); err == nil {
		overflow = strings.TrimSpace(string(text))
	}
	if strconv.Itoa(uid) != overflow {
		return false
	}
	mapping, _ := os.ReadFile("/proc/self/uid_map") // if unknown, not everyone is mapped
	return !slices.Equal(strings.Fields(string(mapping)), []string{"0", "0", "4294967295"})
}
