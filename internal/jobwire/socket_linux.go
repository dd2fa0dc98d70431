package jobwire

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func defaultFolder() string { return "" }

func abstractNames() ([]string, error) {
	table, err := os.ReadFile("/proc/net/unix")
	var names []string
	for line := range strings.Lines(string(table)) {
		if _, name, ok := strings.Cut(line, " @"); ok {
			names = append(names, strings.TrimSpace(name))
		}
	}
	return names, err
}

func peerUID(fd int) (int, error) {
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(cred.Uid), nil
}
