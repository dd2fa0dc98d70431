package remote

import (
	"encoding/binary"
	"fmt"
	"math"
)

const (
	wireVersion = 1
	// maxLost is how many ended connections a hello names.
	maxLost = 32
)

// incarnation tells one run of a remote from any other, whatever its address.
type incarnation [16]byte

// token is one side's random name for a connection. Only the other side learns
// it while the connection lives.
type token uint64

// hello is the first message of each side.
type hello struct {
	incarnation incarnation
	token       token
	address     string
	// lost lets a node that has not yet noticed the loss of a connection give it
	// up for this one.
	lost []token
}

func (h hello) append(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, wireVersion)
	dst = append(dst, h.incarnation[:]...)
	dst = binary.AppendUvarint(dst, uint64(h.token))
	return appendLost(appendText(dst, h.address), h.lost)
}

func appendLost(dst []byte, lost []token) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(lost)))
	for _, t := range lost {
		dst = binary.AppendUvarint(dst, uint64(t))
	}
	return dst
}

func (c *cursor) lost() (lost []token) {
	for range c.number(maxLost) {
		lost = append(lost, token(c.number(math.MaxUint64)))
	}
	return lost
}

func parseHello(data []byte) (hello, error) {
	var h hello
	c := cursor{rest: data}
	if v := c.number(math.MaxUint64); !c.bad && v != wireVersion {
		return h, fmt.Errorf("version %d of the remote protocol met version %d: run one version on both nodes", v, wireVersion)
	}
	copy(h.incarnation[:], c.take(uint64(len(h.incarnation))))
	h.token = token(c.number(math.MaxUint64))
	h.address = string(c.name())
	h.lost = c.lost()
	if c.bad || len(c.rest) != 0 {
		return h, fmt.Errorf("%w: hello", errMalformed)
	}
	if !wellFormed(h.address) {
		return h, fmt.Errorf("%w: %q is not an address", errMalformed, h.address)
	}
	return h, nil
}
