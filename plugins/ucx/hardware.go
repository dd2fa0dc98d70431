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

// lane is one of an endpoint's ways to its peer.
type lane struct {
	// family is a transport's name without its flavour: "rc" for rc_mlx5.
	family string
	// rest begins with the device, and names the lane's uses.
	rest string
}

func lanesOf(description string) (lanes []lane) {
	for _, match := range laneLine.FindAllStringSubmatch(description, -1) {
		family, _, _ := strings.Cut(match[1], "_")
		lanes = append(lanes, lane{family, match[2]})
	}
	return lanes
}

func (l lane) infiniBand() bool   { return l.family == "rc" || l.family == "dc" || l.family == "ud" }
func (l lane) software() bool     { return !l.infiniBand() }
func (l lane) rma() bool          { return l.family != "ud" && strings.Contains(l.rest, " rma") }
func (l lane) sharedMemory() bool { return strings.HasPrefix(l.rest, "memory") }

// cardChecksKeys reports whether there is a lane for RMA, and none but InfiniBand's.
func cardChecksKeys(lanes []lane) bool {
	return slices.ContainsFunc(lanes, lane.rma) && !slices.ContainsFunc(lanes, lane.software)
}
