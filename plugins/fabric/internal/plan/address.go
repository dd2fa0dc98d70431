package plan

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/spindle-go/spindle/plugins/fabric/internal/ofi"
)

const (
	version     = 1
	addressHead = 1 + 3*4
)

// Address is what one side tells the other about its endpoint.
type Address struct {
	Provider                  string
	Format, Protocol, Version uint32
	// Name is the provider's own address.
	Name []byte
}

// Encode returns our version, the three numbers in little-endian, the provider, a
// zero and the name.
func (a Address) Encode() []byte {
	b := []byte{version}
	for _, n := range []uint32{a.Format, a.Protocol, a.Version} {
		b = binary.LittleEndian.AppendUint32(b, n)
	}
	return append(append(append(b, a.Provider...), 0), a.Name...)
}

// Peer returns the name in the peer's encoded address, if it goes with ours.
func (a Address) Peer(b []byte) ([]byte, error) {
	if len(b) != 0 && b[0] != version {
		return nil, fmt.Errorf("the peer's address has version %d, and ours has %d", b[0], version)
	}
	provider, name, _ := bytes.Cut(b[min(addressHead, len(b)):], []byte{0})
	if len(name) == 0 || len(name) > ofi.MaxAddress {
		return nil, errors.New("the peer's address is malformed")
	}
	le := binary.LittleEndian
	format, protocol, revision := le.Uint32(b[1:]), le.Uint32(b[5:]), le.Uint32(b[9:])
	ours, isIP := ipOf(a.Format, a.Name)
	theirs, _ := ipOf(format, name)
	switch {
	case string(provider) != a.Provider:
		return nil, fmt.Errorf("the peer uses provider %.64q, and we use %q: set SPINDLE_FABRIC_PROVIDER alike", provider, a.Provider)
	case protocol != a.Protocol || revision != a.Version:
		return nil, fmt.Errorf("the peer's provider speaks protocol %d.%d, and ours %d.%d: install the same libfabric", protocol, revision, a.Protocol, a.Version)
	case format != a.Format || format != ofi.FormatText && len(name) != len(a.Name) || isIP && ours.BitLen() != theirs.BitLen():
		return nil, errors.New("the peer's address is of another kind than ours: set SPINDLE_FABRIC_DOMAIN to one network")
	case isIP && (ours.IsLoopback() != theirs.IsLoopback() || theirs.IsUnspecified() || theirs.IsMulticast()):
		return nil, fmt.Errorf("the peer is at %v, and we are at %v: set SPINDLE_FABRIC_DOMAIN to one network", theirs, ours)
	}
	return name, nil
}
