package wire

import (
	"encoding/binary"
	"fmt"
)

// Feature is what a hello offers if its side knows the kinds from Attach on.
const Feature = "access"

// Limits of windows, loans and offers that both sides rely on.
const (
	// KeyBytes is the length of a window's key: KeyVersion, then a secret.
	KeyBytes   = 17
	KeyVersion = 1
	// MaxUnanswered is how many frames may wait for their Outcome.
	MaxUnanswered = 32
	// MaxPiece is what one Put or Get moves at most, and MaxCombined one Combine.
	MaxPiece    = 64 << 10
	MaxCombined = 4 << 10
	// MaxBuffers is the number of slots for loans, each way.
	MaxBuffers = 256
	// MaxOffers is how many may wait for their Fetched.
	MaxOffers = 4
)

// Verdict is the argument of Outcome.
type Verdict uint64

// The verdicts. With any but Done and DeviceFailed, nothing has changed.
const (
	Done Verdict = iota
	BadKey
	WindowClosed
	NoRight
	OutOfRange
	Misaligned
	ConnClosing
	DeviceFailed // the payload is the cause, as text
)

// Route says how a window can be reached other than by frames.
type Route uint8

// The routes.
const (
	ByFrames Route = iota
	ByMapping
	ByHardware
	ByHandle // the token is a Shared, and the file has only seats
)

// Attached is the payload of the Outcome of an Attach.
type Attached struct {
	Size   int64
	Rights uint8
	// OnDevice says that a Put has taken effect only when its Outcome leaves.
	OnDevice bool
	Route    Route
	// Detail is the seat in the mapping, or the rights that the hardware serves.
	Detail uint8
	// File is the number of the file to map.
	File  uint64
	Token []byte
}

const (
	attachedBytes = 19
	onDeviceBit   = 1 << 7 // in the byte of the rights
)

// Append appends the encoding.
func (a Attached) Append(b []byte) []byte {
	b = binary.LittleEndian.AppendUint64(b, uint64(a.Size))
	b = binary.LittleEndian.AppendUint64(b, a.File)
	if a.OnDevice {
		a.Rights |= onDeviceBit
	}
	return append(append(b, a.Rights, byte(a.Route), a.Detail), a.Token...)
}

// ParseAttached is the inverse of Append. It copies the token.
func ParseAttached(b []byte, maxToken int) (Attached, error) {
	if len(b) < attachedBytes || len(b) > attachedBytes+maxToken {
		return Attached{}, fmt.Errorf("a window's description of %d bytes", len(b))
	}
	a := Attached{
		Size: int64(binary.LittleEndian.Uint64(b)), File: binary.LittleEndian.Uint64(b[8:]),
		Rights: b[16], Route: Route(b[17]), Detail: b[18], Token: append([]byte(nil), b[attachedBytes:]...),
	}
	a.Rights, a.OnDevice = a.Rights&^onDeviceBit, a.Rights&onDeviceBit != 0
	if a.Size < 0 {
		return Attached{}, fmt.Errorf("a window of %d bytes", uint64(a.Size))
	}
	return a, nil
}

// ParseOffer reads the payload of Offer, which AppendLength and the token make up.
// It copies the token into token.
func ParseOffer(b, token []byte) (length int, _ []byte, err error) {
	if len(b) <= 8 || len(b) > 8+cap(token) {
		return 0, nil, fmt.Errorf("an offer of %d bytes", len(b))
	}
	length, err = ParseLength(b[:8])
	return length, append(token[:0], b[8:]...), err
}
