package bridge

import (
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/spindle-go/spindle/plugins"
)

// jobs is the memory that the library has been given.
type jobs struct {
	posted, completed, reported uint64
	slots                       [MaxOperations]job
	regions                     map[*region]struct{}
	registered                  uint64
	halted                      bool

	memory     Memory
	lateWrites bool
	// deferred is the only operation under way, if it has a Kind: one for which the
	// library had no room, though no other could be waited for.
	deferred plugins.Operation
	token    []byte
}

type job struct {
	pin    runtime.Pinner
	region uint64 // the peer's number for it
	done   bool
}

func (j *jobs) flying() bool { return j.posted != j.completed }
func (j *jobs) news() bool   { return j.reported != j.completed }

// finish counts an operation once all before it have completed.
func (j *jobs) finish(id int) {
	j.slots[id].done = true
	for j.flying() && j.slots[j.completed%MaxOperations].done {
		slot := &j.slots[j.completed%MaxOperations]
		slot.pin.Unpin()
		slot.done = false
		j.completed++
	}
}

// stranded keeps the pins of endpoints that could not be closed, for good: the
// library may still use that memory.
var stranded struct {
	sync.Mutex
	jobs []*jobs
}

// end closes e, and only then lets the collector have the memory.
func (j *jobs) end(e Endpoint) error {
	for r := range j.regions {
		_ = r.revoke() // closing the endpoint does what this cannot
	}
	err := e.Close()
	if err != nil && (j.flying() || len(j.regions) != 0) {
		stranded.Lock()
		defer stranded.Unlock()
		stranded.jobs = append(stranded.jobs, j)
		return err
	}
	for r := range j.regions {
		r.pin.Unpin()
	}
	for i := range j.slots {
		j.slots[i].pin.Unpin()
	}
	j.regions = nil
	return err
}

// accessor is a link whose endpoint is a Memory.
type accessor struct {
	*link
	limits plugins.AccessLimits
}

func (a *accessor) Limits() plugins.AccessLimits { return a.limits }

var needs = [...]plugins.Rights{
	plugins.Read: plugins.MayRead, plugins.Write: plugins.MayWrite,
	plugins.FetchAdd: plugins.MayAtomic, plugins.CompareSwap: plugins.MayAtomic,
}

// check keeps from the library what it might carry out unchecked.
func (a *accessor) check(op plugins.Operation) (token, error) {
	t, ok := parseToken(op.Token)
	switch n := uint64(len(op.Local)); {
	case !ok || t.mark != a.peerMark:
		return t, errors.New("the token is not of this link's peer")
	case a.recalls.has(t.number):
		return t, errors.New("the region is closed")
	case int(op.Kind) >= len(needs) || t.rights&needs[op.Kind] == 0:
		return t, errors.New("the region does not allow the operation")
	case op.Offset < 0 || n == 0 || n > t.size || uint64(op.Offset) > t.size-n || len(op.Local) > a.limits.MaxBytes:
		return t, fmt.Errorf("%d bytes at %d do not fit a region of %d, or one operation", n, op.Offset, t.size)
	}
	return t, nil
}

func (a *accessor) Post(op plugins.Operation) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	j := &a.jobs
	if j.halted || a.still {
		return errClosed
	}
	t, err := a.check(op)
	if err != nil {
		return err
	}
	if j.posted-j.completed == MaxOperations || j.deferred.Kind != 0 {
		return plugins.ErrBusy
	}
	id := int(j.posted % MaxOperations)
	op.Token, j.slots[id].region = t.inner, t.number
	j.slots[id].pin.Pin(&op.Local[0])
	if err = j.memory.Post(id, op); errors.Is(err, plugins.ErrBusy) && !j.flying() {
		j.token = append(j.token[:0], op.Token...)
		op.Token = j.token
		j.deferred = op
	} else if err != nil {
		j.slots[id].pin.Unpin()
		return err
	}
	j.posted++
	a.ringIfAsleep()
	a.wake()
	return nil
}

func (l *link) postDeferred() {
	j := &l.jobs
	if err := j.memory.Post(int(j.completed%MaxOperations), j.deferred); err == nil {
		j.deferred = plugins.Operation{}
	} else if !errors.Is(err, plugins.ErrBusy) {
		l.fail(err)
	}
}

func (a *accessor) Completed() uint64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	j := &a.jobs
	if j.flying() {
		a.poll()
	}
	j.reported = j.completed
	return j.completed
}

// Halt destroys the endpoint only if nothing less takes the memory back. Otherwise
// it leaves that to Close, which may wait for the peer without holding up the engine.
func (a *accessor) Halt() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.idle.armed, a.jobs.halted = false, true
	if !a.jobs.flying() && !a.jobs.lateWrites {
		for r := range a.jobs.regions {
			r.takeBack()
		}
	}
	if a.jobs.flying() || len(a.jobs.regions) != 0 {
		a.lingerFor(a.patience())
		_ = a.destroy() // there is nobody to tell, and nothing else to try
	}
}
