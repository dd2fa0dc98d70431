package bridge

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/spindle-go/spindle/plugins"
)

// offerTime is the age from which memory that is only read is recalled. A large
// message's buffer closes once the peer has said in a frame that it is done, and is
// spared the round trip. A window is taken from a peer that has not said so only after
// the engine has waited for longer than this.
const offerTime = 500 * time.Millisecond

type region struct {
	link   *link
	number uint64
	inner  plugins.Region // nil once it is closed
	token  []byte
	rights plugins.Rights
	pin    runtime.Pinner

	opened   time.Time
	recalled bool // the peer has stopped using it
}

// recalls is how a region is taken back from a library that would finish an
// operation which it has begun: the peer says when it has none left, and refuses more.
type recalls struct {
	asked   uint64  // our regions, one at a time
	awaited *region // that one, until the peer has answered

	recent  [64]uint64 // the peer's; the library refuses older ones
	heard   int
	pending uint64 // is granted when jobs.completed reaches after
	after   uint64
	grant   uint64 // for wordRecalled
}

func (a *accessor) Register(mem []byte, rights plugins.Rights) (plugins.Region, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	j := &a.jobs
	if j.halted || a.still {
		return nil, errClosed
	}
	j.registered++
	r := &region{link: a.link, number: j.registered, opened: time.Now()}
	r.pin.Pin(&mem[0])
	inner, err := j.memory.Register(mem, rights)
	if err != nil {
		r.pin.Unpin()
		return nil, err
	}
	r.inner, r.rights = inner, inner.Rights()
	r.token = token{a.mark, r.number, uint64(len(mem)), r.rights, inner.Token()}.encode()
	if j.regions == nil {
		j.regions = map[*region]struct{}{}
	}
	j.regions[r] = struct{}{}
	return r, nil
}

func (r *region) Token() []byte          { return r.token }
func (r *region) Rights() plugins.Rights { return r.rights }

func (r *region) revoke() error {
	inner := r.inner
	if inner == nil {
		return nil
	}
	r.inner = nil
	return inner.Close()
}

func (r *region) Close() error {
	l := r.link
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.inner != nil && l.jobs.lateWrites && (r.rights != plugins.MayRead || time.Since(r.opened) >= offerTime) {
		l.recall(r)
	}
	r.takeBack()
	return nil
}

func (r *region) takeBack() {
	l := r.link
	if r.inner == nil {
		return
	}
	if err := r.revoke(); err != nil {
		l.fail(fmt.Errorf("take memory back from the library: %w", err))
	}
	// A broken link makes no more progress, and keeps its pins until it is closed.
	if l.err == nil {
		delete(l.jobs.regions, r)
		r.pin.Unpin()
	}
}

func (l *link) recall(r *region) {
	ctx, cancel := context.WithTimeout(context.Background(), l.patience())
	defer cancel()
	c := &l.recalls
	l.pump(ctx, func() bool {
		if !r.recalled && c.awaited == nil {
			c.asked, c.awaited = r.number, r
			l.say(wordRecall)
		}
		return r.recalled
	})
	if !r.recalled && !l.still {
		l.fail(errors.New("the peer did not give up memory that was closed"))
	}
}

func (l *link) hearRecalled(number uint64) {
	if c := &l.recalls; c.awaited != nil && number == c.asked {
		c.awaited.recalled, c.awaited = true, nil
	}
}

func (l *link) hearRecall(number uint64) {
	c := &l.recalls
	c.recent[c.heard%len(c.recent)] = number
	c.heard++
	// The peer's engine is waiting, so operations on its other regions are not awaited.
	j := &l.jobs
	c.pending, c.after = number, j.posted
	for c.after > j.completed && j.slots[(c.after-1)%MaxOperations].region != number {
		c.after--
	}
	l.grantRecall()
}

func (l *link) grantRecall() {
	if c := &l.recalls; c.pending != 0 && l.jobs.completed >= c.after {
		c.grant, c.pending = c.pending, 0
		l.say(wordRecalled)
	}
}

func (c *recalls) has(number uint64) bool {
	return slices.Contains(c.recent[:min(c.heard, len(c.recent))], number)
}
