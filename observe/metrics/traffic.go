package metrics

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/spindle-go/spindle/profile"
)

const (
	// maxPeers is how many peers get a label of their own.
	maxPeers = 64
	// lastBucket is the bin below 16 GiB, the largest message.
	lastBucket = 34
)

var (
	trafficMessages = describe("traffic_messages_total", "Messages, operations or calls that the profile has counted.", "peer", "kind")
	trafficBytes    = describe("traffic_bytes_total", "Bytes that the profile has counted.", "peer", "kind")
	messageSizes    = describe("message_size_bytes", "Sizes of the messages that the profile has counted.", "kind")
)

// traffic turns profiles, which the program may reset, into counters that only rise.
type traffic struct {
	phase, level int
	// totals are by label, which a peer keeps for good. last has this phase's counts at the
	// previous scrape.
	totals map[string]*profile.Traffic
	last   map[profile.Peer]*profile.Traffic
}

func newTraffic() *traffic { return &traffic{totals: map[string]*profile.Traffic{}} }

// update adds what has been counted since the last profile.
//
// When a peer gains a rank, its counts move from the row of its name to that of the rank, and
// back when it is replaced. A profile does not say which rows belong together, so what the rows
// of one sort have lost is taken off what those of the other have gained.
func (t *traffic) update(p *profile.Profile) {
	before, now := t.last, make(map[profile.Peer]*profile.Traffic, len(p.Peers))
	if p.Phase != t.phase {
		before = nil
	}
	for i := range p.Peers {
		now[p.Peers[i].Peer] = &p.Peers[i]
	}
	none := new(profile.Traffic)
	left := map[bool]*profile.Traffic{false: {}, true: {}} // by whether the rows were ranks'
	if p.Level == t.level {
		for peer, then := range before {
			addRise(left[ranked(peer)], cmp.Or(now[peer], none), then, none)
		}
	}
	for i := range p.Peers {
		row := &p.Peers[i]
		addRise(t.total(row.Peer), cmp.Or(before[row.Peer], none), row, left[!ranked(row.Peer)])
	}
	t.phase, t.level, t.last = p.Phase, p.Level, now
}

func ranked(peer profile.Peer) bool { return peer.Rank != profile.NoRank }

func (t *traffic) total(peer profile.Peer) *profile.Traffic {
	label := peer.String()
	if t.totals[label] == nil && len(t.totals) >= maxPeers {
		label = profile.Others
	}
	if t.totals[label] == nil {
		t.totals[label] = new(profile.Traffic)
	}
	return t.totals[label]
}

// addRise ignores a fall, which may come of a change of level. A rise uses up moved before it counts.
func addRise(total, then, now, moved *profile.Traffic) {
	add := func(total *uint64, then, now uint64, moved *uint64) {
		rise := max(then, now) - then
		old := min(rise, *moved)
		*total, *moved = *total+rise-old, *moved-old
	}
	for _, k := range profile.Kinds() {
		add(&total.Of(k).Messages, then.Of(k).Messages, now.Of(k).Messages, &moved.Of(k).Messages)
		add(&total.Of(k).Bytes, then.Of(k).Bytes, now.Of(k).Bytes, &moved.Of(k).Bytes)
		if sizes := total.Sizes(k); sizes != nil {
			for bin := range sizes {
				add(&sizes[bin], then.Sizes(k)[bin], now.Sizes(k)[bin], &moved.Sizes(k)[bin])
			}
		}
	}
}

func (t *traffic) collect(out chan<- prometheus.Metric) {
	var all profile.Traffic
	for label, total := range t.totals {
		all.Add(total)
		for _, k := range profile.Kinds() {
			if c := total.Of(k); c.Messages != 0 {
				counter(out, trafficMessages, c.Messages, label, k.Word())
				counter(out, trafficBytes, c.Bytes, label, k.Word())
			}
		}
	}
	for _, k := range []profile.Kind{profile.External, profile.Internal} {
		buckets, count := map[float64]uint64{}, uint64(0)
		for bin, n := range all.Sizes(k) {
			if count += n; bin%2 == 0 && bin <= lastBucket {
				buckets[float64(uint64(1)<<bin-1)] = count
			}
		}
		if count != 0 {
			out <- prometheus.MustNewConstHistogram(messageSizes, count, float64(all.Of(k).Bytes), buckets, k.Word())
		}
	}
}
