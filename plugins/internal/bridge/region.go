package bridge

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/spindle-go/spindle/plugins"
)

type region struct {
	link   *link
	number uint64
	inner  plugins.Region // nil once it is closed
	token  []byte
	rights plugins.Rights
	pin    runtime.Pinner
}

// recalls is how a region is taken back from a library that would finish an
// operation which it has begun: the peer says when it has none left, and refuses more.
type recalls struct {
	asked, granted uint64 // our regions, one at a time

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
	r := &region{link: a.link, number: j.registered}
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

// Close recalls only what can be written. Memory that is merely read closes with
// each large message, after the peer has said in a frame that it is done.
func (r *region) Close() error {
	l := r.link
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.inner != nil && l.jobs.lateWrites && r.rights != plugins.MayRead {
		l.recall(r.number)
	}
	if r.inner == nil {
		return nil
	}
	if err := r.revoke(); err != nil {
		l.fail(fmt.Errorf("take memory back from the library: %w", err))
	}
	// A broken link makes no more progress, and keeps its pins until it is closed.
	if l.err == nil {
		delete(l.jobs.regions, r)
		r.pin.Unpin()
	}
	return nil
}

func (l *link) recall(number uint64) {
	ctx, cancel := context.WithTimeout(context.Background(), lingerTime)
	defer cancel()
	c := &l.recalls
	l.pump(ctx, func() bool {
		if c.granted != number && c.asked == c.granted {
			c.asked = number
			l.say(wordRecall)
		}
		return c.granted == number
	})
	if c.granted != number && !l.still {
		l.fail(errors.New("the peer did not give up memory that was closed"))
	}
}

func (l *link) hearRecall(number uint64) {
	c := &l.recalls
	c.recent[c.heard%len(c.recent)] = number
	c.heard++
	c.pending, c.after = number, l.jobs.posted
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
