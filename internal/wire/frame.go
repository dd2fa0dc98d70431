// Package wire defines the frames that engines exchange over a link; see
// docs/wire.md. Parsing reads every byte once, since it may lie in memory that
// the peer can write.
package wire

import (
	"encoding/binary"
	"fmt"
)

// Limits that both sides rely on.
const (
	// MaxMessage is the length of the longest message.
	MaxMessage = 16 << 30
	// MaxSpaces is how many spaces one side may send in on one connection.
	MaxSpaces = 1024
	// MaxSpaceName is the length of the longest name of a space.
	MaxSpaceName = 255

	// FirstCount is where transfer ids, pings and counts of frames start: just
	// before they wrap, so that every connection shows that they can.
	FirstCount = 1<<64 - 16

	// MessageCharge is what an eager message costs in credit beyond its length.
	MessageCharge = 128
	// ReserveBytes is the credit that a space starts with.
	ReserveBytes = 64<<10 + MessageCharge
	// ReserveEnvelopes is the number of announcements that it may start with.
	ReserveEnvelopes = 32
)

// Kind says what a frame is.
type Kind uint8

// The kinds of frame, with the meaning of their argument and payload.
const (
	Eager     Kind = iota + 1 // tag; the message
	Announce                  // tag; the transfer's id and length
	Pull                      // id; the number of bytes wanted
	Data                      // id; the transfer's next bytes
	Withdraw                  // id
	Space                     // none; the name for the frame's space number
	Credit                    // bytes and envelopes granted
	Need                      // the credit that the next message costs
	Refund                    // bytes of credit given back
	Heartbeat                 // none
	Ping                      // a number
	Pong                      // the Ping's number
	Closing                   // none: this side discards what comes in
	Fin                       // the messages received so far: this side has sent all of its own
	FinAck                    // none: this side has seen the other's Fin
	Pause                     // none: this side sends no more on this link
	Ack                       // the count of frames received; only with Reconnect
	Bye                       // none: the connection has ended, so do not wait for it; the same

	// The rest go only to a peer that has offered Feature. Up to Revoke, the place
	// of the space number has a handle that the attaching side chose.

	Attach       // none; the window's key
	Detach       // none
	Put          // offset; the bytes
	Get          // offset; the number of bytes
	Combine      // offset; the values. The flags are the rule
	FetchCombine // the same
	CompareSwap  // offset; the word to compare with, and the new one
	Outcome      // a Verdict on the oldest of those; what it fetched
	Revoke       // none: the window is closing
	Buffer       // slot; the file's number and the size of a buffer for loans
	Mapped       // slot: the answer
	Loaned       // tag; the slot and the message's length
	Forget       // slot
	Offer        // id; the length of a transfer's next piece, and its token
	Fetched      // none: the answer to the oldest Offer

	// These go only to a peer that has offered RetireFeature.

	Retire  // none: nothing more is sent under the frame's space number
	Retired // none: the answer, after which the number is free

	// These go only to a peer that has offered DeviceFeature.

	Share    // id; a Shared with all that was pulled
	Copied   // id: the answer, once the handle is closed again
	Conclude // id: the transfer ends without further Data
)

// RetireFeature is what a hello offers if its side knows Retire and Retired.
const RetireFeature = "retire"

// Flags qualify a frame.
type Flags uint8

const (
	// Sync on Announce forbids a Pull before the message is matched.
	Sync Flags = 1 << iota
	// Answer on Credit says that it answers a Need.
	Answer
	// Refused on such an answer says that the budget is spent, and on Pull,
	// Mapped, Fetched and Copied that frames have to do. On Conclude it says that
	// the message has broken off.
	Refused
	// Pushed on Announce says that the message is paid for like an eager one,
	// and that its data follows without a Pull.
	Pushed
	// Recall on Credit asks for a Refund.
	Recall
	// Invite on Credit allows Pushed until the next Refund.
	Invite
	// Renewed on Pause says that it goes on with a suspension whose socket broke.
	Renewed
	// ToDevice on Pull invites a Share.
	ToDevice
)

// Op packs a frame's kind, flags and space number.
func Op(k Kind, f Flags, space uint16) uint32 {
	return uint32(k) | uint32(f)<<8 | uint32(space)<<16
}

// ParseOp is the inverse of Op.
func ParseOp(op uint32) (k Kind, f Flags, space uint16) {
	return Kind(op), Flags(op >> 8), uint16(op >> 16)
}

// Grant packs the argument of Credit.
func Grant(bytes, envelopes int) uint64 { return uint64(bytes) | uint64(envelopes)<<32 }

// ParseGrant is the inverse of Grant.
func ParseGrant(arg uint64) (bytes, envelopes int) { return int(uint32(arg)), int(arg >> 32) }

// MaxBody is the length of the longest payload of Announce and Pull.
const MaxBody = 16

// AppendAnnounce appends the payload of Announce.
func AppendAnnounce(b []byte, id uint64, length int) []byte {
	return AppendLength(binary.LittleEndian.AppendUint64(b, id), length)
}

// ParseAnnounce reads the payload of Announce.
func ParseAnnounce(b []byte) (id uint64, length int, err error) {
	if len(b) != MaxBody {
		return 0, 0, fmt.Errorf("an announcement of %d bytes, not %d", len(b), MaxBody)
	}
	length, err = ParseLength(b[8:])
	return binary.LittleEndian.Uint64(b), length, err
}

// AppendLength appends the payload of Pull.
func AppendLength(b []byte, length int) []byte {
	return binary.LittleEndian.AppendUint64(b, uint64(length))
}

// ParseLength reads the payload of Pull.
func ParseLength(b []byte) (int, error) {
	if len(b) != 8 {
		return 0, fmt.Errorf("a length field of %d bytes, not 8", len(b))
	}
	n := binary.LittleEndian.Uint64(b)
	if n > MaxMessage {
		return 0, fmt.Errorf("a length of %d bytes; the limit is %d", n, MaxMessage)
	}
	return int(n), nil
}
