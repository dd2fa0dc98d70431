package wire

import (
	"encoding/binary"
	"fmt"

	"github.com/spindle-go/spindle/internal/device"
)

// DeviceFeature is what a hello offers if its side knows the kinds from Share on,
// the flag ToDevice, the route ByHandle and Attached.OnDevice.
const DeviceFeature = "device"

// MaxCause is the length of the longest cause in an Outcome with DeviceFailed.
const MaxCause = 256

// Shared names GPU memory to another process of the host. It is the payload of
// Share, and the token of the route ByHandle.
type Shared struct {
	// Offset and Length place it in the allocation that Handle opens.
	Offset, Length int
	Domain         string
	Handle         []byte
}

const sharedBytes = 17

// Append appends the encoding.
func (s Shared) Append(b []byte) []byte {
	b = AppendLength(AppendLength(b, s.Offset), s.Length)
	return append(append(append(b, byte(len(s.Domain))), s.Domain...), s.Handle...)
}

// ParseShared is the inverse of Append. It keeps nothing of b.
func ParseShared(b []byte) (Shared, error) {
	if len(b) < sharedBytes || len(b) > sharedBytes+device.MaxDomain+device.MaxHandle {
		return Shared{}, fmt.Errorf("a description of GPU memory of %d bytes", len(b))
	}
	s := Shared{Offset: int(binary.LittleEndian.Uint64(b)), Length: int(binary.LittleEndian.Uint64(b[8:]))}
	domain, rest := int(b[16]), b[sharedBytes:]
	if handle := len(rest) - domain; s.Offset < 0 || s.Length <= 0 || domain > device.MaxDomain || handle < 1 || handle > device.MaxHandle {
		return Shared{}, fmt.Errorf("GPU memory of %d bytes at offset %d, with a domain of %d bytes and a handle of %d", s.Length, s.Offset, domain, handle)
	}
	s.Domain, s.Handle = string(rest[:domain]), append([]byte(nil), rest[domain:]...)
	return s, nil
}
