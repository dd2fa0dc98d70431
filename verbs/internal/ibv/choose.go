package ibv

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
)

// survey is what a device says of itself, or why it cannot be used.
type survey struct {
	name  string
	err   error
	attr  cDeviceAttr
	ports []cPortAttr // port 1 first
	gids  []cGID
}

// choice is one address of one port of the device with that index.
type choice struct {
	device int
	gid    cGID
	merit  int
}

// choose returns the best address that w allows, and among equals the first, so
// that hosts of one make agree.
func choose(devices []survey, w wish) (choice, error) {
	var best choice
	var names, reasons []string
	for i, d := range devices {
		names = append(names, d.name)
		switch {
		case w.device != "" && w.device != d.name:
			continue
		case d.err != nil:
			reasons = append(reasons, d.err.Error())
			continue
		case w.port > len(d.ports) || len(d.ports) == 0:
			reasons = append(reasons, fmt.Sprintf("%s has %d port(s): change the option port", d.name, len(d.ports)))
			continue
		}
		for port := 1; port <= len(d.ports); port++ {
			if w.port > 0 && w.port != port {
				continue
			}
			c, err := d.chooseGID(port, w.gid)
			if err != nil {
				reasons = append(reasons, err.Error())
			} else if c.device = i; c.merit > best.merit {
				best = c
			}
		}
	}
	switch {
	case best.merit > 0:
		return best, nil
	case len(reasons) == 0:
		return best, fmt.Errorf("no RDMA device is named %q: set the option device to one of %s", w.device, strings.Join(names, ", "))
	}
	return best, errors.New(strings.Join(reasons, "; "))
}

func (d survey) chooseGID(port, index int) (choice, error) {
	var best choice
	attr := d.ports[port-1]
	if err := checkActive(d.name, port, attr); err != nil {
		return best, err
	}
	for _, g := range d.gids {
		// A path has one byte for the index.
		if int(g.port) != port || g.index > 255 || index >= 0 && int(g.index) != index {
			continue
		}
		if m := merit(attr, g); m > best.merit {
			best = choice{gid: g, merit: m}
		}
	}
	switch {
	case best.merit > 0:
		return best, nil
	case index >= 0:
		return best, fmt.Errorf("port %d of %s has no GID %d: set the option gid to one that ibv_devinfo -v lists", port, d.name, index)
	}
	return best, fmt.Errorf("port %d of %s has no GID: give its network interface an IP address", port, d.name)
}

// merit is positive, and higher for an address that is likelier to reach a peer.
func merit(port cPortAttr, g cGID) int {
	ip := netip.AddrFrom16(g.gid).Unmap()
	switch {
	case port.layer != layerEthernet:
		return 5
	case g.kind != gidRoCEv2:
		return 1
	case !ip.IsGlobalUnicast():
		return 2
	case ip.Is6():
		return 3
	}
	return 4
}

func checkActive(device string, port int, attr cPortAttr) error {
	switch {
	case attr.state == portActive:
		return nil
	case attr.state >= portInit && attr.layer != layerEthernet:
		return fmt.Errorf("port %d of %s is not active: start a subnet manager, such as opensm", port, device)
	}
	return fmt.Errorf("port %d of %s is down: check its cable, and bring its network interface up with ip link set", port, device)
}
