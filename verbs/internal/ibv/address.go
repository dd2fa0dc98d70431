package ibv

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"net/netip"
)

// Address is how a port is reached.
type Address struct {
	GID [16]byte
	// LID serves within an InfiniBand subnet.
	LID uint16
	// MTU is the largest payload of a packet, and so of a datagram: a power of
	// two from 256 to 4096.
	MTU int
	// Ethernet tells RoCE from InfiniBand.
	Ethernet bool
}

// AddressBytes is the length of an encoded Address: the GID, then the LID and
// the MTU in two little-endian bytes each, then 1 for RoCE or 0 for InfiniBand.
const AddressBytes = 21

// Append encodes the address.
func (a Address) Append(b []byte) []byte {
	b = append(b, a.GID[:]...)
	b = binary.LittleEndian.AppendUint16(b, a.LID)
	b = binary.LittleEndian.AppendUint16(b, uint16(a.MTU))
	if a.Ethernet {
		return append(b, 1)
	}
	return append(b, 0)
}

// ParseAddress decodes a peer's address, which is all of b.
func ParseAddress(b []byte) (Address, error) {
	if len(b) != AddressBytes || b[20] > 1 {
		return Address{}, errors.New("the peer's RDMA address is malformed")
	}
	a := Address{[16]byte(b), binary.LittleEndian.Uint16(b[16:]), int(binary.LittleEndian.Uint16(b[18:])), b[20] == 1}
	if a.MTU < 256 || a.MTU > 4096 || bits.OnesCount(uint(a.MTU)) != 1 {
		return Address{}, fmt.Errorf("the peer's RDMA address has an MTU of %d", a.MTU)
	}
	return a, nil
}

func (a Address) ip() netip.Addr { return netip.AddrFrom16(a.GID).Unmap() }

func (a Address) String() string {
	if a.Ethernet {
		return "RoCE " + a.ip().String()
	}
	return fmt.Sprintf("InfiniBand LID %d", a.LID)
}

// hopLimit is the usual one of IP.
const hopLimit = 64

func (d *Device) pathTo(peer Address) (cPath, error) {
	own := d.Address
	if own.Ethernet != peer.Ethernet || own.Ethernet && own.ip().Is4() != peer.ip().Is4() {
		return cPath{}, fmt.Errorf("%v cannot reach the peer's %v: set the options device and gid so that both are on one network", d, peer)
	}
	// Within one InfiniBand subnet the LID would do, but not on a virtual function.
	return cPath{lid: peer.LID, port: uint8(d.Port), global: 1, gid: peer.GID, gidIndex: uint8(d.GIDIndex), hops: hopLimit}, nil
}

// Route is an address handle: the way that datagrams take to one port.
type Route struct {
	lib    *library
	handle uintptr
}

// NewRoute makes a route for the domain's queue pairs. On RoCE it may block for
// a second while the kernel looks for the neighbour.
func (p *Domain) NewRoute(peer Address) (*Route, error) {
	path, err := p.device.pathTo(peer)
	if err != nil {
		return nil, err
	}
	lib := p.device.lib
	handle, err := create("find a route to "+peer.String(), lib.createRoute, val(p.handle), ref(&path))
	if err != nil {
		return nil, err
	}
	return &Route{lib, handle}, nil
}

// Close frees the route. Requests that use it must have completed.
func (r *Route) Close() error {
	if r == nil {
		return nil
	}
	return destroy("free a route", r.lib.destroyRoute, &r.handle)
}
