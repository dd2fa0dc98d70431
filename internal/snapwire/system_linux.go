package snapwire

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// An abstract socket goes with its process.
func addressOf(name string) string { return "@" + name }

func removeStale(string) {}

func socketNames() (names []string, err error) {
	table, err := os.ReadFile("/proc/net/unix")
	for row := range strings.Lines(string(table)) {
		if fields := strings.Fields(row); len(fields) == 8 && fields[7][0] == '@' {
			names = append(names, fields[7][1:])
		}
	}
	return names, err
}

func credentials(fd int) (uid, pid int, err error) {
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, 0, err
	}
	return int(cred.Uid), int(cred.Pid), nil
}

// stopped reports whether a signal has stopped the process.
func stopped(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // unknown counts as no
	return bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" T"))
}
