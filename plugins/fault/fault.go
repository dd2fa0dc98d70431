// Package fault wraps any plugin and makes its links slow, silent, broken or
// corrupt, so that a test can see how a program copes:
//
//	faults := fault.New(seed)
//	node, err := spindle.Open(spindle.Config{
//		Instances: []plugins.Plugin{faults.Wrap(tcp.Plugin())},
//		Plugins:   []string{"tcp"},
//	})
//	heal, err := faults.Add(fault.Rule{Kind: fault.Partition, Peer: "db-*"})
//
// Only one side of a connection needs the wrapper. A link stays reliable and
// ordered: no frame is lost unless the link breaks. An [Injector] uses timers
// and no goroutine of its own, so it works under testing/synctest.
//
// Importing the package also gives SPINDLE_FAULTS its effect. If that names a
// file of rules (see [Parse]), every plugin of every node is wrapped, and the
// file is read again when it changes. If it is not set, nothing is wrapped.
package fault

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// MaxHeld is how many bytes a link holds back in each direction, give or take
// a frame, before it is full.
const MaxHeld = 1 << 20

// MaxRules is how many rules an Injector takes.
const MaxRules = 1024

// ErrInjected is in the error of a link that was cut, on the side that has the
// rule, and in the reason for passing over a plugin that declined.
var ErrInjected = errors.New("injected fault")

// Stats counts the faults that really happened.
type Stats struct {
	// Delayed and Throttled count the frames that met a Delay or a Bandwidth.
	Delayed, Throttled uint64
	// Stalls counts how often one direction of a link was stopped.
	Stalls uint64
	// HeldFrames and HeldHandshakes count what had to wait for a Partition.
	HeldFrames, HeldHandshakes uint64
	// Cuts counts links.
	Cuts uint64
	// Corrupted and Garbled count frames.
	Corrupted, Garbled uint64
	// Refused and Declined count handshakes.
	Refused, Declined uint64
}

// Injector holds the rules for the plugins that it wraps. Its methods are safe
// from many goroutines, and a change is in force on every link when they
// return. If several nodes share one, each applies the rules to its own peers.
type Injector struct {
	mu       sync.Mutex // never held while a link's lock is taken
	seed     uint64
	lastID   uint64
	entries  []*entry // replaced, never changed in place
	watchers []*func()
	stats    Stats
}

// New returns an Injector without rules. Each random choice follows from the
// seed, the order in which rules were added, the peer's name and the number of
// the period, link or frame concerned.
func New(seed uint64) *Injector { return &Injector{seed: seed} }

// Add puts rules in force beside the present ones, until remove is called. If
// one is invalid, none is added.
func (in *Injector) Add(rules ...Rule) (remove func(), err error) {
	var added []*entry
	err = in.change(rules, func(now time.Time) []*entry {
		for _, r := range rules {
			added = append(added, in.enter(r, now))
		}
		return slices.Concat(in.entries, added)
	})
	return func() {
		_ = in.change(nil, func(time.Time) []*entry { // only new rules can fail
			return slices.DeleteFunc(slices.Clone(in.entries), func(e *entry) bool { return slices.Contains(added, e) })
		})
	}, err
}

// Set replaces the rules. One that is in force already keeps its schedule and
// its counts. If one is invalid, nothing changes.
func (in *Injector) Set(rules ...Rule) error {
	return in.change(rules, func(now time.Time) []*entry { return in.replace(rules, now) })
}

// Clear removes every rule. Frames that were held back go on their way.
func (in *Injector) Clear() { _ = in.Set() } // only new rules can fail

// Stats returns the counts since New.
func (in *Injector) Stats() Stats {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.stats
}

// count adds to a field of in.stats.
func (in *Injector) count(counter *uint64, n int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	*counter += uint64(n)
}

func (in *Injector) enter(r Rule, now time.Time) *entry {
	in.lastID++
	return &entry{Rule: r, id: in.lastID, dice: dice(in.seed).with(0).with(in.lastID), origin: now.Add(r.Start)}
}

func (in *Injector) replace(rules []Rule, now time.Time) (entries []*entry) {
	old := slices.Clone(in.entries)
	for _, r := range rules {
		if i := slices.IndexFunc(old, func(e *entry) bool { return e.Rule == r }); i >= 0 {
			entries = append(entries, old[i])
			old = slices.Delete(old, i, i+1)
		} else {
			entries = append(entries, in.enter(r, now))
		}
	}
	return entries
}

// change checks the new rules, calls edit under the lock, and tells the watchers.
func (in *Injector) change(rules []Rule, edit func(now time.Time) []*entry) error {
	for i, r := range rules {
		if err := r.Validate(); err != nil {
			return fmt.Errorf("fault: rule %d: %w", i+1, err)
		}
	}
	in.mu.Lock()
	entries := edit(time.Now())
	if len(entries) > MaxRules {
		in.mu.Unlock()
		return fmt.Errorf("fault: %d rules: the limit is %d", len(entries), MaxRules)
	}
	in.entries = entries
	watchers := slices.Clone(in.watchers)
	in.mu.Unlock()
	for _, changed := range watchers {
		(*changed)()
	}
	return nil
}

// watch calls changed after each change of the rules, possibly once more after stop.
func (in *Injector) watch(changed func()) (stop func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.watchers = append(in.watchers, &changed)
	return func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.watchers = slices.DeleteFunc(in.watchers, func(f *func()) bool { return f == &changed })
	}
}

// rulesFor returns the rules that pick a peer, and the id of the newest of all.
func (in *Injector) rulesFor(plugin, peer string) (picked []*entry, lastID uint64) {
	in.mu.Lock()
	entries, lastID := in.entries, in.lastID
	in.mu.Unlock()
	for _, e := range entries {
		if e.picks(plugin, peer) {
			picked = append(picked, e)
		}
	}
	return picked, lastID
}
