package tcp

import "time"

// Coalescing.
const (
	// burstGap is the longest pause between two sends of one burst.
	burstGap = 2 * time.Microsecond
	// resumeGap takes its place after a Flush of several frames, which may
	// have run on another goroutine and put the sender to sleep on a lock.
	resumeGap = 20 * time.Microsecond
	// burstLead frames of a burst go one by one, before the rest are held.
	burstLead = 2
	// Send writes out what is held when it reaches coalesceBytes or its oldest
	// byte is coalesceAge old.
	coalesceBytes = 48 << 10
	coalesceAge   = 100 * time.Microsecond
	// The clock is read once per clockStride held frames.
	clockStride = 8
	// A lone payload of up to inlineBytes is copied behind its header, because
	// sendto costs less than sendmsg.
	inlineBytes = 512
)

// Back-pressure.
const (
	// Send answers Full once the socket has left holdBytes with the link, which
	// so holds less than that and one more frame.
	holdBytes = 64 << 10
	// One SendBulk takes from minTurnBytes to maxTurnBytes, as the socket allows.
	minTurnBytes = 16 << 10
	maxTurnBytes = 1 << 20
	// unsentBytes limits what waits in the kernel ahead of a new frame. The
	// socket counts as writable below half of it, and then a turn fits whole.
	unsentBytes = 2*maxTurnBytes + holdBytes
)

// Receiving.
const (
	// idleBytes is the receive buffer that a link always has.
	idleBytes = 2 << 10
	// tailBytes is how far the link reads ahead while Fill is taking a bulk
	// stream: enough for the next header, and a small frame before it.
	tailBytes = 192
)

// Sizes of the pooled buffers.
const (
	mediumBytes = 80 << 10
	largeBytes  = maxTurnBytes + mediumBytes
)
