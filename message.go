package spindle

import (
	"errors"

	"github.com/spindle-go/spindle/internal/engine"
	"github.com/spindle-go/spindle/internal/wire"
)

// MaxMessage is the length of the longest message: 16 GiB.
const MaxMessage = wire.MaxMessage

// Tag labels a message. All 64 bits are the program's.
type Tag uint64

// Match selects the messages whose tag equals Tag. Bits set in Ignore are
// wildcards.
type Match struct{ Tag, Ignore Tag }

// AnyTag matches every message.
var AnyTag = Match{Ignore: ^Tag(0)}

func (m Match) engine() engine.Match {
	return engine.Match{Tag: uint64(m.Tag), Ignore: uint64(m.Ignore)}
}

// Status describes a message that was received, probed or sent.
type Status struct {
	// Conn is its connection as Dial or Accept returns it, whatever the space.
	Conn *Conn
	// Tag is its tag.
	Tag Tag
	// N bytes were copied of the Len that were sent. A probe copies none.
	N, Len int
}

func status(st engine.Status, err error) (Status, error) {
	return Status{Conn: (*Conn)(st.Lane), Tag: Tag(st.Tag), N: st.N, Len: st.Len}, err
}

// Message is a message with its payload.
type Message struct {
	// Conn is its connection as Dial or Accept returns it, whatever the space.
	Conn *Conn
	// Tag is its tag.
	Tag Tag
	// Data is the caller's after RecvMessage. In a handler it is valid until the
	// handler returns.
	Data []byte

	lane *engine.Lane
}

func message(lane *engine.Lane, st engine.Status, data []byte, err error) (Message, error) {
	return Message{Conn: (*Conn)(st.Lane), Tag: Tag(st.Tag), Data: data, lane: lane}, err
}

var errNoSender = errors.New("spindle: Reply to a Message that was not received")

// Reply sends a message back, on m's connection and in m's space. It never
// blocks: what cannot leave at once is copied into a queue of Config.ReplyQueue
// bytes. The connection's handlers pause while that is half full, so one reply
// per message always has room, whatever its size. Further ones may get ErrWouldBlock.
func (m Message) Reply(tag Tag, data []byte) error {
	if m.lane == nil {
		return errNoSender
	}
	return m.lane.Reply(uint64(tag), data)
}
