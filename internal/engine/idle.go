package engine

import (
	"runtime"
	"slices"
	"time"
)

// PollMode says what a driver does when there is nothing to do.
type PollMode uint8

// The modes; the root package documents them.
const (
	PollAdaptive PollMode = iota
	PollSpin
	PollSleep
)

const (
	// spinFor is the longest spin of PollAdaptive, and spinForWaking that for an
	// answer from a peer that has probably had to wake up first.
	spinFor       = int64(70 * time.Microsecond)
	spinForWaking = int64(200 * time.Microsecond)
	// spinForCard is that while a link's hardware or library moves a large message,
	// which shows no progress until it has ended.
	spinForCard = int64(time.Millisecond)
	// After yieldAfter, a spin offers its core between polls, in case the peer
	// waits for that very core.
	yieldAfter = int64(4 * time.Microsecond)
	// An offer that takes longer than switchTime was taken, and one that takes
	// longer than sliceTime was taken by a thread that does not give it back.
	switchTime = int64(1500 * time.Nanosecond)
	sliceTime  = int64(500 * time.Microsecond)
	// Peers that give the core back still keep it long at times, to copy. For copyingTime
	// after a large message, a turn may last twice as long, and a longer one is excused for
	// each longTurnCost short ones. Otherwise a ban is better: it lets pairs run together.
	copyingTime  = int64(20 * time.Millisecond)
	longTurnCost = 2
	maxGoodwill  = 16 * longTurnCost
	// A sleep longer than this shows that no spin would have paid.
	longSleep = int64(300 * time.Microsecond)
	// Spins stop while long sleeps outnumber short waits by this much.
	sparseSleeps = 2
	// maxRests ends a spin even if the clock stands still, as in testing/synctest.
	maxRests = 1000
	// The bounds of a ban on offers, and how long they must go well to end a series.
	minBan       = int64(time.Millisecond)
	maxBan       = int64(2 * time.Second)
	forgiveAfter = int64(20 * time.Millisecond)
	// maxBackoff caps the number of waits without a spin at 2 to this power.
	maxBackoff = 8
)

// idlePolicy decides between spinning and sleeping by what has paid lately.
type idlePolicy struct {
	mode  PollMode
	spins bool // waits begin with a spin
	eager bool // and that begins without offering the core

	shared     bool  // the last offer of the core was taken
	copying    int64 // until when a long turn may be a peer's copying
	goodwill   int   // short turns of others, which excuse some long ones
	banEnds    int64 // a thread that does not yield has had our core: no offers until then
	ban        int64 // the length of the last such ban
	misses     int   // spins in a row that found nothing, though the answer was near
	skips      int   // waits left without a spin
	longSleeps int   // lately, less the short waits
	sleptAt    int64 // 0 unless the last wait ended in sleep
	spun       bool  // and had spun before
	now        int64 // at the last reading of the clock
}

// wait is one stretch of a driver's without work.
type wait struct {
	begun     bool
	spins     bool
	yields    bool
	rests     int
	limit     int64
	startedAt int64 // 0 until the clock has been read
}

func (w *wait) polling() bool { return w.spins && !w.yields }

func newIdlePolicy(mode PollMode) idlePolicy {
	p := idlePolicy{mode: mode, banEnds: -forgiveAfter}
	p.decide()
	return p
}

func (p *idlePolicy) decide() {
	p.spins = p.mode == PollSpin || p.mode == PollAdaptive && p.skips == 0 && p.longSleeps < sparseSleeps
	p.eager = p.spins && !p.shared
}

// found is called when a poll has found work.
func (p *idlePolicy) found(w *wait, e *Engine) {
	switch {
	case p.sleptAt != 0:
		p.woke(e.now() - p.sleptAt)
	case w.spins:
		p.misses, p.longSleeps = p.misses/2, max(0, p.longSleeps-1)
	}
	*w = wait{}
}

func (p *idlePolicy) woke(slept int64) {
	p.sleptAt = 0
	switch {
	case slept > longSleep:
		p.longSleeps = min(p.longSleeps+1, 2*sparseSleeps)
	case p.spun:
		// The answer came as soon as we stopped: the spin was in its way.
		p.longSleeps = max(0, p.longSleeps-1)
		p.misses = min(p.misses+1, maxBackoff+1)
		p.skips = 1 << p.misses >> 1 &^ 1
	default:
		p.longSleeps = max(0, p.longSleeps-1)
		p.skips = max(0, p.skips-1)
	}
	p.decide()
}

// beginWait starts a wait of w's. The poller spins only after it has found work,
// and not when it has just woken a goroutine that wants its processor.
func (e *Engine) beginWait(wt *wait, w *waiter, paid bool) {
	p := &e.idle
	spins := p.spins
	if w == &e.poller.self && p.mode != PollSpin {
		spins = spins && paid && !e.turns.released
	}
	e.turns.released = false
	*wt = wait{begun: true, spins: spins, yields: p.shared, limit: spinFor}
	if p.now < p.copying && p.mode == PollAdaptive && e.cardsWork() {
		spins, wt.spins, wt.limit = true, true, spinForCard
	}
	if !spins {
		return
	}
	p.sleptAt = 0
	if c := w.expects; c != nil && !c.hot {
		if c.sentWhileArmed() {
			wt.limit = max(wt.limit, spinForWaking)
		}
		e.heat(c)
	}
	if w == &e.poller.self {
		e.poller.pin(e.upkeep.oneProc())
	}
}

func (e *Engine) cardsWork() bool {
	return slices.ContainsFunc(e.hot, func(c *Conn) bool { return c.card.working() || c.card.offering() })
}

// rest is called from time to time during a wait, just after the clock has been
// read. It reports whether the engine has gone to sleep.
func (e *Engine) rest(wt *wait, w *waiter) bool {
	p := &e.idle
	if wt.startedAt == 0 {
		wt.startedAt = p.now
	}
	spent := p.now - wt.startedAt
	if e.driver != w || w.ready {
		return false
	}
	if wt.rests++; wt.spins && (spent < wt.limit && wt.rests < maxRests || p.mode == PollSpin) {
		wt.yields = (wt.yields || spent >= yieldAfter) && p.now >= p.banEnds && e.offerCore(wt)
		if p.mode == PollSpin && spent > spinFor && e.turns.released {
			e.turns.released = false
			e.mu.Unlock()
			runtime.Gosched()
			e.lock()
		}
		return false
	}
	if !e.sleep() {
		return false
	}
	// A poller that only looked in says nothing about how long waits are.
	if w != &e.poller.self || wt.spins || e.turns.wanted != 0 && p.sleptAt == 0 {
		p.sleptAt, p.spun = p.now, wt.spins
	}
	return true
}

// offerCore lets another thread run here, and reports whether the core is shared.
// The time that another has had it is not held against the spin, which has wasted none of it.
func (e *Engine) offerCore(wt *wait) bool {
	p := &e.idle
	before := p.now
	e.mu.Unlock()
	yieldThread()
	took := e.now() - before
	e.lock()
	copying := before < p.copying
	switch p.shared = took > switchTime; {
	case !p.shared:
	case took < sliceTime, copying && took < 2*sliceTime:
		p.goodwill = min(p.goodwill+1, maxGoodwill)
	case copying && p.goodwill >= longTurnCost:
		p.goodwill -= longTurnCost
	default:
		p.shared = false
		p.banOffers(before + took)
	}
	if p.shared {
		wt.startedAt += took - switchTime
	}
	p.decide()
	return p.shared
}

// sawLarge is called for each large message that is announced, by either side.
func (p *idlePolicy) sawLarge() { p.copying = p.now + copyingTime }

// banOffers follows a time slice lost to another thread. Once may be chance, so
// the ban is short unless it happens again as soon as offers are allowed.
func (p *idlePolicy) banOffers(now int64) {
	if p.now = now; now-p.banEnds > forgiveAfter {
		p.ban = minBan
	} else {
		p.ban = min(8*max(p.ban, minBan), maxBan)
	}
	p.banEnds = now + p.ban
}

func (c *Conn) sentWhileArmed() bool {
	c.tx.Lock()
	defer c.tx.Unlock()
	return c.sent.messages != c.activity.sentWhenArmed
}
