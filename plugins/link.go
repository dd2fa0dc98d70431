package plugins

import (
	"context"
	"net"
)

// MaxFrame is the largest payload that Link.Send is given.
const MaxFrame = 256 << 10

// Header travels with every frame. It means nothing to a link.
type Header struct {
	// Op says what the frame is.
	Op uint32
	// Arg is its argument.
	Arg uint64
}

// Frame is a frame that has arrived.
type Frame struct {
	Header
	// Data is the payload. It may lie in memory that the peer can write, so
	// the engine copies what it needs to check.
	Data []byte
}

// Result is the outcome of Link.Send.
type Result uint8

const (
	// Sent means that the frame, and so all before it, reach the peer without
	// another call.
	Sent Result = iota
	// Held means that the link has copied the frame and keeps it until Flush,
	// to coalesce a burst or because the transport took only a part.
	Held
	// Full means that the link took nothing. A link must say so at some point while
	// its peer receives nothing, and must take a frame of MaxFrame once it is empty.
	Full
)

// Link carries frames between two nodes: reliably, in order and without ever
// blocking.
//
// It has a sending half (Send, SendBulk, Flush) and a receiving half (Recv,
// Disarm). Each half is called by one goroutine at a time, but the two may be
// called at once. The other methods are called while neither half is in use.
// Once its buffers have grown, neither half allocates.
//
// Only Recv reports that a link is broken. The sending half of a broken link
// answers Full or drops what it is given, and sees to it that Recv fails.
type Link interface {
	// Start is called once, when both sides have agreed on the link, and
	// before any other method but Close. The peer may have sent frames
	// already. A link starts disarmed.
	Start(Waker)

	// Send takes one frame, whole or not at all. data is 0 to MaxFrame
	// bytes and is not kept.
	Send(h Header, data []byte) Result
	// SendBulk takes as much of data, which is not empty, as suits it for one
	// short turn, and returns that count: 0 if it is full. The peer receives
	// the bytes in frames with header h, cut wherever the link likes. They
	// may be held until Flush.
	SendBulk(h Header, data []byte) int
	// Flush passes on what the link holds, and reports whether nothing is left.
	Flush() bool

	// Recv returns the next frame, or nil if there is none yet. The frame is
	// valid until the next call of Recv, Fill, Arm, Trim, Accessor.Halt or Close.
	// An error comes only after every whole frame that had arrived, and is final.
	// Any error will do for the peer's Close: frames tell the engine whether that
	// was orderly.
	Recv() (*Frame, error)

	// Arm is called before the engine stops polling the link. If it returns
	// true, the link wakes its Waker once Recv has something to return and,
	// if room is set, once the Send, SendBulk or Flush that last failed can
	// make progress. False means that this is so already, and leaves the link
	// disarmed. Waking without cause is harmless. No descriptor shows a frame or
	// an error that the link holds in its own memory: Arm has to look for those.
	Arm(room bool) bool
	// Disarm says that the engine polls again, so wake-ups may be spared.
	Disarm()

	// Close releases the link; its Waker is not called afterwards. Frames that
	// were sent and flushed still reach the peer if none are unread here. Then
	// the peer's Recv fails, at the latest once it has armed and been woken.
	Close() error
}

// Waker is how an armed link calls the engine back.
type Waker interface {
	// Wake makes the engine poll the link. It never blocks, and may be called
	// from any goroutine, also from inside a method of any link.
	Wake()
	// Watch wakes the link once, when fd is readable or has hung up or, if
	// write is set, is writable. It replaces the previous Watch, and costs
	// nothing if that is the same and still waits. A link watches one
	// descriptor all its life, and calls the Watch methods only from Arm. A
	// descriptor that is ready already wakes it too. After an error nothing will:
	// Arm then returns false, and Recv fails. The engine ends the watch before Close.
	Watch(fd int, write bool) error
	// WatchEach is Watch for a doorbell. It may stay in place after it has woken
	// the link, and then does so for each further arrival of bytes, whether or
	// not the earlier ones have been read. It ends when fd hangs up.
	WatchEach(fd int) error
	// Watching reports whether the last watch is still in place.
	Watching() bool
}

// Filler is implemented by a link that can receive bulk bytes straight into
// their destination.
type Filler interface {
	// Fill belongs to the receiving half. It reads into dst bytes that the
	// next Recv would have returned under the same header as the last frame,
	// which came from SendBulk, and returns their count. 0 means that there
	// are none now, and that Recv is to be asked. Bytes of dst past the count
	// are left alone.
	Fill(dst []byte) int
}

// Trimmer is implemented by a link that can give memory back.
type Trimmer interface {
	// Trim is called from time to time while no messages flow.
	Trim()
}

// SocketReturner is implemented by a link that took the handshake's socket, so
// that the connection can be suspended.
type SocketReturner interface {
	// ReturnSocket takes the place of Close, on both sides at about the same
	// time. It sends what the link holds, discards the frames that still come,
	// and returns a socket like the one that TakeSocket gave, on which the next
	// byte is the first that the peer writes after its own ReturnSocket. It may
	// block until ctx ends. If it fails, the link and the socket are closed.
	ReturnSocket(ctx context.Context) (net.Conn, error)
}
