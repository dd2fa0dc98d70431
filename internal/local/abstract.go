package local

import (
	"os"
	"strings"
)

// AbstractNames lists the abstract sockets of this network namespace, without their "@" and
// with repeats. Only Linux has them.
func AbstractNames() (names []string, err error) {
	table, err := os.ReadFile("/proc/net/unix")
	for row := range strings.Lines(string(table)) {
		if fields := strings.Fields(row); len(fields) == 8 && fields[7][0] == '@' {
			names = append(names, fields[7][1:])
		}
	}
	return names, err
}
