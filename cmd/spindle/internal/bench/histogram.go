package bench

import (
	"math"
	"math/bits"
	"time"
)

// precision is the number of a sample's leading bits that are kept: durations
// under 1024 ns are exact, and longer ones within 0.1%.
const precision = 10

// histogram counts durations in fixed memory, quickly enough to do it while a
// message is in flight.
type histogram struct {
	buckets [(65 - precision) << (precision - 1)]uint64
	count   uint64
	sum     time.Duration
}

// add takes a duration that is not negative.
func (h *histogram) add(d time.Duration) {
	dropped := max(bits.Len64(uint64(d))-precision, 0)
	h.buckets[dropped<<(precision-1)+int(d>>dropped)]++
	h.count++
	h.sum += d
}

// mean is in nanoseconds.
func (h *histogram) mean() float64 { return float64(h.sum) / float64(h.count) }

// quantile returns, in nanoseconds, the least sample that a share q of the
// samples do not exceed.
func (h *histogram) quantile(q float64) float64 {
	rank := uint64(math.Ceil(q * float64(h.count)))
	i := 0
	for seen := h.buckets[0]; seen < rank; seen += h.buckets[i] {
		i++
	}
	dropped := max(i>>(precision-1)-1, 0)
	least := (i - dropped<<(precision-1)) << dropped
	return float64(least + 1<<dropped/2)
}
