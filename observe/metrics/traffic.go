package metrics

import (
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
	phase int
	// totals are by label, which a peer keeps for good. last has this phase's counts at the
	// previous scrape.
	totals map[string]*profile.Traffic
	last   map[profile.Peer]*profile.Traffic
}

func newTraffic() *traffic { return &traffic{totals: map[string]*profile.Traffic{}} }

func (t *traffic) update(p *profile.Profile) {
	before := t.last
	if p.Phase != t.phase {
		before = nil
	}
	t.phase, t.last = p.Phase, make(map[profile.Peer]*profile.Traffic, len(p.Peers))
	none := new(profile.Traffic)
	for i := range p.Peers {
		now, then := &p.Peers[i], none
		if t.last[now.Peer] = now; before[now.Peer] != nil {
			then = before[now.Peer]
		}
		addRise(t.total(now.Peer), then, now)
	}
}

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

// addRise ignores a fall, which comes of a change of level.
func addRise(total, then, now *profile.Traffic) {
	rise := func(then, now uint64) uint64 { return max(then, now) - then }
	for _, k := range profile.Kinds() {
		total.Of(k).Add(profile.Count{Messages: rise(then.Of(k).Messages, now.Of(k).Messages), Bytes: rise(then.Of(k).Bytes, now.Of(k).Bytes)})
		if sizes := total.Sizes(k); sizes != nil {
			for bin := range sizes {
				sizes[bin] += rise(then.Sizes(k)[bin], now.Sizes(k)[bin])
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
