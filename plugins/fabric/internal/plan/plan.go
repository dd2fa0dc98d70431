// Package plan decides what to ask of libfabric, which of its offers to take, and
// how to keep within what that offer states. It calls no library, so it is tested
// with providers that need hardware too.
package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spindle-go/spindle/plugins/fabric/internal/ofi"
	"github.com/spindle-go/spindle/plugins/internal/bridge"
)

const (
	modes   = ofi.ModeContext | ofi.ModeContext2 | ofi.ModePrefix | ofi.ModeAsyncIOV | ofi.ModeCQData
	mrModes = ofi.MRLocal | ofi.MRVirtual | ofi.MRAllocated | ofi.MRProviderKey | ofi.MREndpoint

	leastPacket, mostPacket = 256, 16 << 10
	mostPrefix              = 4 << 10
	// mostAccess bounds how long one operation keeps packets waiting behind it.
	mostAccess         = 4 << 20
	mostDatagramAccess = 32 << 10
	mostSends          = 32
)

// RxMBuffer is the size that ofi_rxm's buffers are set to, and so that of its packets:
// a longer one takes a rendezvous, which leaks its region if the endpoint is closed.
const RxMBuffer = 4 << 10

// RxMReceives is how many of those buffers ofi_rxm is set to post.
const RxMReceives = 128

// RxMEager is the size up to which ofi_rxm is set to send a packet at once all the
// same, if it can receive straight into our buffer, as over the old tcp provider.
const RxMEager = 128 << 10

// among looks at the provider that moves the bytes: "tcp" of "tcp;ofi_rxm".
func among(provider string, cores ...string) bool {
	core, _, _ := strings.Cut(provider, ";")
	return slices.Contains(cores, core)
}

// Hints returns what to ask of a provider, best first: ordered RMA, any RMA, and
// packets only.
func Hints(provider string) []ofi.Hints {
	// The endpoints of these providers share state, even across domains.
	packets := ofi.Hints{Provider: provider, Caps: ofi.Msg, Mode: modes, MRMode: mrModes, ThreadSafe: among(provider, "psm", "psm2", "psm3")}
	if among(provider, "shm") {
		// Given virtual addresses, it lets the initiator copy without any check.
		packets.MRMode &^= ofi.MRVirtual
	}
	access := packets
	access.Caps, access.Flags = ofi.Msg|ofi.RMA, ofi.DeliveryComplete
	ordered := access
	ordered.Order = ofi.OrderRMARAW | ofi.OrderRMAWAW
	return []ofi.Hints{ordered, access, packets}
}

// Plan is how an offer is used.
type Plan struct {
	// Packet is the length of the longest packet, and Prefix the room that the
	// provider needs before each.
	Packet, Prefix int
	// Inject says that every packet is with the peer when fi_inject returns.
	// Otherwise each is sent with SendFlags, and held until it completes.
	Inject    bool
	SendFlags uint64
	// Sends and Operations share the transmit queue. No operations means no RMA.
	Sends, Operations, Receives int
	// MaxAccess is the length of the longest operation.
	MaxAccess int
	// Local says that our side's memory has to be registered too, and Virtual that
	// an operation names the peer's by address and not by offset.
	Local, Virtual bool
	// KeyMask has the bits of a key that we may choose.
	KeyMask uint64
	// Wait says that the provider's descriptor is worth asking for. Timers, that
	// the provider sends lost packets again only while it is polled.
	Wait, Timers bool
	// LateWrites says that a write may go on after its region has been closed.
	LateWrites bool
	// LastPolls is how often to poll before the endpoint is closed.
	LastPolls int

	raw, waw uint64 // the longest operations that keep their order after a write
}

// New plans the use of o, or says why it is of no use.
func New(o ofi.Offer) (Plan, error) {
	datagrams := strings.HasSuffix(o.Provider, ";ofi_rxd")
	p := Plan{
		Packet: int(min(o.MaxMessage, mostPacket)), Receives: int(min(o.Receives, bridge.Slots)),
		Sends: int(min(o.Sends, mostSends)), SendFlags: ofi.TransmitComplete,
		Local: o.MRMode&ofi.MRLocal != 0, Virtual: o.MRMode&ofi.MRVirtual != 0,
		KeyMask: ^uint64(0), Wait: true, LateWrites: !among(o.Provider, "verbs"),
		Timers: !o.AutoProgress && !among(o.Provider, "shm", "tcp", "net", "verbs") || datagrams,
	}
	if strings.HasSuffix(o.Provider, ";ofi_rxm") {
		p.Packet = min(p.Packet, RxMBuffer)
		if among(o.Provider, "verbs") {
			// ofi_rxm handles what the card has completed after it has closed the
			// connection, and may crash at it. A poll takes one completion, and need not
			// report it.
			p.LastPolls = 4 * RxMReceives
		}
	}
	if o.Mode&ofi.ModePrefix != 0 {
		p.Prefix = int(min(o.Prefix, mostPrefix+1))
	}
	switch {
	case among(o.Provider, "shm"):
		p.Inject, p.Wait, p.Packet = true, false, int(min(o.Inject, uint64(p.Packet)))
	case datagrams:
		// A packet of one datagram needs no reassembly, and a window of them fits
		// the socket's buffer.
		p.Packet = int(min(o.Inject, uint64(p.Packet)))
	case among(o.Provider, "tcp", "net"):
		// The kernel has the packet at the default level. A higher one costs an answer.
		p.SendFlags = 0
	}
	switch {
	case o.Mode&^modes != 0 || o.MRMode&^mrModes != 0:
		return Plan{}, fmt.Errorf("it demands mode %#x and mr_mode %#x, which are not supported", o.Mode&^modes, o.MRMode&^mrModes)
	case p.Packet < leastPacket:
		return Plan{}, fmt.Errorf("its packets have %d bytes: want %d at least", p.Packet, leastPacket)
	case p.Prefix > mostPrefix:
		return Plan{}, fmt.Errorf("it wants %d bytes before each packet: want %d at most", o.Prefix, mostPrefix)
	case p.Sends == 0 || p.Receives == 0:
		return Plan{}, fmt.Errorf("its queues hold %d sends and %d receives", o.Sends, o.Receives)
	}
	if o.KeySize > 0 && o.KeySize < 8 {
		p.KeyMask = 1<<(8*o.KeySize) - 1
	}
	if o.Caps&ofi.RMA == 0 || o.Sends < 2 || o.KeySize > 8 {
		return p, nil
	}
	if among(o.Provider, "tcp") && o.Release < 118 {
		// It crashes the process when a connection ends in the middle of a read.
		// Release 1.18 replaced that provider. So packets carry everything, and each
		// costs a system call.
		p.Packet = int(min(o.MaxMessage, RxMEager))
		return p, nil
	}
	p.Operations = int(min(o.Sends/2, bridge.MaxOperations))
	p.Sends = int(min(o.Sends-uint64(p.Operations), mostSends))
	p.MaxAccess = int(min(o.MaxMessage, mostAccess))
	if datagrams {
		// ofi_rxd acknowledges an operation at its end, so one that outgrows its
		// window or the socket's buffer gets on by timeouts only.
		p.Operations, p.MaxAccess = 1, min(p.MaxAccess, mostDatagramAccess)
	}
	if o.Order&(ofi.OrderRAW|ofi.OrderRMARAW) != 0 {
		p.raw = o.MaxRAW
	}
	if o.Order&(ofi.OrderWAW|ofi.OrderRMAWAW) != 0 {
		p.waw = o.MaxWAW
	}
	return p, nil
}

// Follows reports whether an operation of size bytes keeps its place behind the
// writes that are under way, of which the longest has longest bytes, or 0.
func (p *Plan) Follows(write bool, size, longest int) bool {
	limit := p.raw
	if write {
		limit = p.waw
	}
	return longest == 0 || uint64(max(size, longest)) < limit
}
