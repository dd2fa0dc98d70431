// Package shared gives windows and loans memory that two processes map: a Block
// to its owner, and a View to each peer.
//
// A Block is a sealed memfd whose first page is a header. Either side can give it
// up at any time without making a goroutine fault that still uses it, since
// private memory takes its place.
//
// A peer that may write can also write the header. So nothing waits on the header
// without a limit, and nothing in it is used as a length or an index.
package shared

import (
	"sync/atomic"
	"time"
)

// seatCount is how many seats a header has. Peers beyond that many share them.
const seatCount = 31

// A seat counts its peers' writes that are under way, below these bits.
const (
	// closing is set by the owner, and admits no further write.
	closing = 1 << 62
	// abandoned is set once the owner has stopped waiting for them.
	abandoned = 1 << 63
)

// Patience is how long a side waits for writes that are under way.
const Patience = time.Second

// header starts a Block. Its words lie two cache lines apart.
type header struct {
	open    atomic.Uint64 // 1 until the owner begins to close
	returns atomic.Uint64 // of a loan: how often its borrower has given it back
	_       [112]byte
	seats   [seatCount]seat
}

type seat struct {
	atomic.Uint64
	_ [120]byte
}

// vacate waits until no write is under way, and reports false if the deadline
// comes first.
func (s *seat) vacate(deadline time.Time) bool {
	for s.Load()&^(closing|abandoned) != 0 {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(50 * time.Microsecond)
	}
	return true
}
