package ibv

import "fmt"

// Device is an open device, with the port and GID that were chosen. Its fields
// do not change, and its methods may be called from many goroutines.
type Device struct {
	Name           string
	Port, GIDIndex int
	// Address is how peers reach the port.
	Address Address
	// MaxMessage is the length of the port's longest reliable message, and
	// MaxDepth that of the longest queue.
	MaxMessage, MaxDepth int
	// ReadsOut and ReadsIn are how many reads and atomics one queue pair can
	// have under way, as their origin and as their target.
	ReadsOut, ReadsIn int
	// Atomics reports whether the card has atomics, and GlobalAtomics whether
	// they are atomic with the processor's.
	Atomics, GlobalAtomics bool

	lib     *library
	context uintptr
	ops     cContext
}

func (d *Device) settle(s survey, g cGID) {
	port := s.ports[g.port-1]
	d.Port, d.GIDIndex = int(g.port), int(g.index)
	d.Address = Address{GID: g.gid, LID: port.lid, MTU: 128 << port.mtu, Ethernet: port.layer == layerEthernet}
	d.MaxMessage, d.MaxDepth = int(min(port.maxMessage, 1<<30)), int(s.attr.depth)
	d.ReadsOut, d.ReadsIn = int(s.attr.readsOut), int(s.attr.readsIn)
	d.Atomics, d.GlobalAtomics = s.attr.atomics != 0, s.attr.atomics == atomicGlobal
}

func (d *Device) String() string {
	return fmt.Sprintf("%s port %d gid %d (%v)", d.Name, d.Port, d.GIDIndex, d.Address)
}

func (d *Device) queryPort(port int) (attr cPortAttr, err error) {
	err = invoke("query a port of "+d.Name, d.lib.queryPort, val(d.context), val(port), ref(&attr))
	return attr, err
}

// Check returns an error if the port is no longer active.
func (d *Device) Check() error {
	attr, err := d.queryPort(d.Port)
	if err != nil {
		return err
	}
	return checkActive(d.Name, d.Port, attr)
}

// Close closes the device.
func (d *Device) Close() error {
	if d == nil {
		return nil
	}
	return destroy("close the device", d.lib.closeDevice, &d.context)
}
