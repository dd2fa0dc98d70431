//go:build cgo && linux && (amd64 || arm64)

package ucx

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// UCX 1.13 tells which devices and transports it has chosen in prose only. Prose
// that is not recognised counts as software.

const rdmaClass = "/sys/class/infiniband"

var (
	resourceLine = regexp.MustCompile(`(?m)^#\s+resource \d+\s*:.* \w+/([^\s:]+)`)
	laneLine     = regexp.MustCompile(`(?m)^#\s+lane\[\d+\]:\s*\d+:(\w+)/(.*)$`)
)

// rdmaDevices counts the host's RDMA devices, and names those that are cards.
func rdmaDevices(class string) (count int, cards []string) {
	entries, _ := os.ReadDir(class) // there is no such folder without a driver
	for _, entry := range entries {
		about, _ := os.ReadFile(filepath.Join(class, entry.Name(), "node_desc")) // not every card has one
		if !bytes.HasPrefix(about, []byte("rxe")) && !bytes.HasPrefix(about, []byte("Software iWARP")) {
			cards = append(cards, entry.Name())
		}
	}
	return len(entries), cards
}

// resources returns the devices in a context's description, without their ports.
func resources(description string) (devices []string) {
	for _, match := range resourceLine.FindAllStringSubmatch(description, -1) {
		devices = append(devices, match[1])
	}
	return devices
}

// checkDevices refuses a list that gave UCX only shared memory although it names
// other devices. UCX itself only warns.
func checkDevices(list string, found []string) error {
	if list == "" || list == "all" || list == loopback || list[0] == '^' || found == nil {
		return nil
	}
	for name := range strings.SplitSeq(list, ",") {
		if device, _, _ := strings.Cut(name, ":"); slices.Contains(found, device) {
			return nil
		}
	}
	return fmt.Errorf("UCX's chosen transports have none of the devices %q: ucx_info -d lists those of this host", list)
}

// cardChecksKeys reports whether an endpoint with that description has a lane for
// RMA, and none but InfiniBand's.
func cardChecksKeys(description string) (rma bool) {
	for _, lane := range laneLine.FindAllStringSubmatch(description, -1) {
		switch family, _, _ := strings.Cut(lane[1], "_"); family {
		case "rc", "dc":
			rma = rma || strings.Contains(lane[2], " rma")
		case "ud":
		default:
			return false
		}
	}
	return rma
}

// sharesMemory reports whether an endpoint with that description sends its messages
// through shared memory.
func sharesMemory(description string) bool {
	return slices.ContainsFunc(laneLine.FindAllStringSubmatch(description, -1), func(lane []string) bool {
		return strings.HasPrefix(lane[2], "memory")
	})
}
