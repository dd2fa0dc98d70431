package simulation

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spindle-go/spindle"
)

// count is a kind of event that a run of many seeds must have had.
type count string

const (
	countSeeds      count = "seeds"
	countMessages   count = "messages received"
	countAnnounced  count = "of those, above the eager limit"
	countTruncated  count = "of those, truncated"
	countNodeWide   count = "of those, by a node-wide receive"
	countHandled    count = "of those, by a handler"
	countReplies    count = "replies"
	countProbes     count = "probes answered"
	countWithdrawn  count = "sends cancelled"
	countCancelled  count = "receives cancelled"
	countDeadlines  count = "deadlines passed"
	countWouldBlock count = "ErrWouldBlock"
	countTooLarge   count = "ErrTooLarge"
	countEOF        count = "io.EOF"
	countSqueezed   count = "seeds with a sender held by a budget"
	countFlushes    count = "flushes confirmed"
	countCloses     count = "closes confirmed"
	countAborts     count = "aborts"
	countDialled    count = "connections dialled"
	countDeclared   count = "connections declared"
	countSuspended  count = "suspensions"
	countResumed    count = "resumptions"
	countDelays     count = "frames delayed"
	countStalls     count = "stalls"
	countPartitions count = "frames held by a partition"
	countCuts       count = "cuts"
	countRefusals   count = "handshakes failed"
	countHealed     count = "broken links healed"
	countLosses     count = "peers lost"
)

var allCounts = []count{
	countSeeds, countMessages, countAnnounced, countTruncated, countNodeWide, countHandled, countReplies, countProbes,
	countWithdrawn, countCancelled, countDeadlines, countWouldBlock, countTooLarge, countEOF, countSqueezed,
	countFlushes, countCloses, countAborts, countDialled, countDeclared, countSuspended, countResumed,
	countDelays, countStalls, countPartitions, countCuts, countRefusals, countHealed, countLosses,
}

type counts map[count]int

func (n counts) tally(c *call) {
	if c.ended == 0 {
		return
	}
	add := func(what count, happened bool) {
		if happened {
			n[what]++
		}
	}
	ok, cancelled := c.err == nil, errors.Is(c.err, context.Canceled)
	add(countMessages, c.received())
	add(countAnnounced, c.taker != nil && c.taker.received() && c.size > c.node.eager)
	add(countTruncated, errors.Is(c.err, spindle.ErrTruncated))
	add(countNodeWide, c.received() && c.kind == kindRecv && c.end == nil)
	add(countHandled, c.kind == kindHandled)
	add(countReplies, c.accepted() && c.tag&replyBit != 0)
	add(countProbes, ok && c.kind == kindProbe)
	add(countWithdrawn, cancelled && c.kind == kindSend)
	add(countCancelled, cancelled && c.kind == kindRecv)
	add(countDeadlines, errors.Is(c.err, context.DeadlineExceeded))
	add(countWouldBlock, errors.Is(c.err, spindle.ErrWouldBlock))
	add(countTooLarge, errors.Is(c.err, spindle.ErrTooLarge))
	add(countEOF, errors.Is(c.err, io.EOF))
	add(countFlushes, ok && c.kind == kindFlush)
	add(countCloses, ok && c.kind == kindClose)
	add(countSuspended, ok && c.kind == kindSuspend)
	add(countResumed, ok && c.kind == kindResume)
}

func (n counts) String() string {
	var b strings.Builder
	for _, what := range allCounts {
		fmt.Fprintf(&b, "%10d %s\n", n[what], what)
	}
	return b.String()
}
