package fault

import (
	"hash/fnv"
	"sync/atomic"
	"time"
)

// entry is a rule in force. Only struck changes.
type entry struct {
	Rule
	id     uint64 // rises with each rule that an Injector is given
	dice   dice
	origin time.Time // of the first period
	struck atomic.Int64
}

// period is where a rule's schedule stands at one moment.
type period struct {
	index int64 // of the latest period to begin; -1 before the first
	began time.Time
	open  bool
	until time.Time // the next change; zero if there is none
}

func (e *entry) at(now time.Time) period {
	if now.Before(e.origin) {
		return period{index: -1, until: e.origin}
	}
	p := period{began: e.origin}
	if e.Every > 0 {
		p.index = int64(now.Sub(e.origin) / e.Every)
		p.began = e.origin.Add(time.Duration(p.index) * e.Every)
		p.until = p.began.Add(e.Every)
	}
	end := p.began.Add(e.Duration)
	if p.open = e.Duration == 0 || now.Before(end); p.open && e.Duration > 0 {
		p.until = end
	}
	if e.Kind.lasting() {
		if e.Times > 0 && p.index >= e.Times {
			return period{index: p.index}
		}
		p.open = p.open && e.lucky(e.dice.with(uint64(p.index)))
	}
	return p
}

func (e *entry) lucky(d dice) bool { return e.Probability == 0 || d.fraction() < e.Probability }

// strikes decides one event, and counts it against Times.
func (e *entry) strikes(d dice) bool {
	return e.lucky(d) && (e.Times == 0 || e.struck.Add(1) <= e.Times)
}

// earlier treats the zero time as never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// dice is a hash of the seed and of whatever names one choice. No generator is
// shared, so no choice depends on the order in which goroutines make theirs.
type dice uint64

// with mixes n in, by the steps of the SplitMix64 generator.
func (d dice) with(n uint64) dice {
	x := uint64(d) + (n+1)*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return dice(x ^ x>>31)
}

// fraction is at least 0 and below 1.
func (d dice) fraction() float64 { return float64(d>>11) / (1 << 53) }

func hashName(name string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(name)) // never fails
	return h.Sum64()
}
