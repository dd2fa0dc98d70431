package plan

import (
	"encoding/binary"
	"net/netip"

	"github.com/spindle-go/spindle/plugins/fabric/internal/ofi"
)

// Fallback is the provider of a host without hardware.
const Fallback = "tcp;ofi_rxm"

// HardwareProviders are tried in this order on a host that has a card.
var HardwareProviders = []string{"efa", "cxi", "psm2", "opx", "psm", "verbs;ofi_rxm"}

// Hardware reports whether o is served by a card. cards are the names of the
// host's real RDMA devices, since some providers run on emulated ones too.
func Hardware(o ofi.Offer, cards []string) bool {
	if among(o.Provider, "verbs", "psm3") {
		for _, card := range cards {
			if o.Domain == card || o.Domain == card+"-dgram" || o.Domain == card+"-xrc" {
				return true
			}
		}
		return false
	}
	return len(cards) != 0 && among(o.Provider, "efa", "cxi", "psm2", "opx", "psm")
}

// Choose returns the index of the offer for a connection whose handshake came
// through our address here, or -1. That is the first with the same address, else a
// first one that is as local as the handshake, else the first. Only offers of that
// domain count, if it is set.
func Choose(offers []ofi.Offer, domain string, here netip.Addr) int {
	best, bestScore := -1, 0
	for i, o := range offers {
		if _, err := New(o); err != nil || domain != "" && o.Domain != domain {
			continue
		}
		score := 2
		switch ip, ok := ipOf(o.Format, o.Source); {
		case ok && ip == here.Unmap().WithZone(""):
			score = 4
		case ok && ip.IsLinkLocalUnicast(), o.Format == ofi.FormatIB:
			score = 1 // RoCE offers such addresses, and cannot open them
		case !ok || ip.IsLoopback() == here.IsLoopback():
			score = 3
		}
		if score > bestScore {
			best, bestScore = i, score
		}
	}
	return best
}

// ipOf reads one of Linux's socket addresses.
func ipOf(format uint32, b []byte) (netip.Addr, bool) {
	const inet, inet6 = 2, 10
	if format < ofi.FormatSocket || format > ofi.FormatIPv6 || len(b) < 16 {
		return netip.Addr{}, false
	}
	switch family := binary.NativeEndian.Uint16(b); {
	case family == inet:
		return netip.AddrFrom4([4]byte(b[4:])), true
	case family == inet6 && len(b) >= 28:
		return netip.AddrFrom16([16]byte(b[8:])).Unmap(), true
	}
	return netip.Addr{}, false
}
