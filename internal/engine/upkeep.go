package engine

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// beatPolls is how many polls of one link go between two beats.
	beatPolls = 256

	upkeepInterval = int64(20 * time.Microsecond)
	// Armed links are looked at this often by a driver that keeps the Go
	// scheduler from doing so.
	harvestInterval = int64(100 * time.Microsecond)
	// With one processor, other goroutines get a turn this often.
	scheduleInterval = int64(500 * time.Microsecond)
	procsInterval    = int64(100 * time.Millisecond)

	// A link that has been silent this long is armed while others are polled.
	coolAfter = int64(200 * time.Microsecond)
	// Where processes take turns on a core, a busy peer is silent for longer.
	coolSharedAfter = int64(5 * time.Millisecond)
	// PollSpin keeps this many links hot however long they are silent.
	spinHotLinks = 8
)

// upkeep is the schedule of a driver's chores.
type upkeep struct {
	// beats counts the rounds of chores. While it rises, somebody is polling,
	// and the poller reads that without mu.
	beats atomic.Uint64
	// single is whether GOMAXPROCS is 1; it is read without mu as well.
	single atomic.Bool

	doneAt, harvestedAt, scheduledAt, procsAt int64
}

func (u *upkeep) oneProc() bool { return u.single.Load() }

func (u *upkeep) countProcs() { u.single.Store(runtime.GOMAXPROCS(0) == 1) }

// beat does a driver's other work for a caller that has attended to one lane
// only, or to none. It may release mu.
func (e *Engine) beat(l *Lane) {
	e.polls = 0
	if e.driver != nil && !e.pollerDrives() {
		return
	}
	var attended *Conn
	if l != nil {
		attended = l.conn
	}
	e.serveLinks(attended, false)
	if e.deliverable.len != 0 && !e.handling.running {
		e.deliver()
	}
	e.keepUp(e.now())
}

// keepUp does the chores that are due. It may release mu.
func (e *Engine) keepUp(now int64) {
	u := &e.upkeep
	e.idle.now = now
	if now-u.doneAt < upkeepInterval {
		return
	}
	if now-u.doneAt > scheduleInterval {
		u.scheduledAt = now // nobody has been polling, so others have had their turn
	}
	u.doneAt = now
	u.beats.Add(1)
	e.pullDue(now)
	if len(e.hot) > 1 {
		e.coolSilent(now)
	}
	if len(e.conns) > len(e.hot) && now-u.harvestedAt >= harvestInterval {
		u.harvestedAt = now
		e.harvest()
	}
	if now-u.procsAt >= procsInterval {
		u.procsAt = now
		u.countProcs()
	}
	if u.oneProc() && now-u.scheduledAt >= scheduleInterval {
		u.scheduledAt = now
		e.mu.Unlock()
		runtime.Gosched()
		e.lock()
	}
}

func (e *Engine) coolSilent(now int64) {
	keep, silence := 1, coolAfter
	if e.idle.shared {
		silence = coolSharedAfter
	}
	if e.opts.Poll == PollSpin {
		keep = spinHotLinks
	}
	for i := len(e.hot) - 1; i >= 0; i-- {
		c := e.hot[i]
		a := &c.activity
		if seen := c.heard() + c.progress; seen != a.heard || a.heardAt == 0 {
			a.heard, a.heardAt = seen, now
		} else if now-a.heardAt >= silence && len(e.hot) > keep {
			e.cool(c)
		}
	}
}
