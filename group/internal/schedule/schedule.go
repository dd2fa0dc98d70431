// Package schedule says what one rank sends and receives in a collective. It has
// no I/O, so that any number of ranks can be simulated.
//
// A plan depends only on the group's size, the rank, the root and the length, never
// on timing, so a floating-point result is the same in every run. Between two ranks,
// the sends of one and the receives of the other come in the same order and have the
// same lengths. No plan deadlocks even if each send waits for its receive.
package schedule

import "slices"

// Nobody is the peer of the half of a step that is absent.
const Nobody = -1

// Span is the elements from Lo up to Hi of a rank's buffer.
type Span struct{ Lo, Hi int }

// Len is the number of elements.
func (s Span) Len() int { return s.Hi - s.Lo }

// Merge says what becomes of received elements.
type Merge uint8

// The operands are ordered, so that two ranks get the same bits.
const (
	Store       Merge = iota
	TheirsFirst       // ours = theirs op ours
	OursFirst         // ours = ours op theirs
)

// Step is a send and a receive that run at the same time. What is sent is what the
// buffer held before the step.
type Step struct {
	To, From   int
	Send, Recv Span
	Merge      Merge
	// Bit, if not 0, makes both halves use the blocks whose index has that bit. The
	// spans then are those of the blocks once they are packed.
	Bit int
}

// Call is one rank's view of a collective.
type Call struct {
	Rank, Size, Root int
	// Count is the elements of the vector, or of one rank's block.
	Count int
	// Width is the bytes of an element.
	Width int
}

const (
	// segmentBytes is the piece of a pipeline: long enough to hide a hand-over, and
	// short enough to stay in the cache between being received and being used.
	segmentBytes = 512 << 10
	// smallBlockBytes is the block below which passing it on several times is cheaper
	// than a message for each rank.
	smallBlockBytes = 8 << 10
	// smallExchangeBytes is the same for an all-to-all, which passes on half of all
	// blocks in each step.
	smallExchangeBytes = 1 << 10
	// One rank sends a vector of up to tinyBytes to each of cellRanks - 1 others.
	tinyBytes = 512
	cellRanks = 8
)

func (c Call) bytes() int   { return c.Count * c.Width }
func (c Call) whole() Span  { return Span{0, c.Count} }
func (c Call) segment() int { return max(1, segmentBytes/max(1, c.Width)) }

// blocks is the span of n blocks from the given one on.
func (c Call) blocks(first, n int) Span { return Span{first * c.Count, (first + n) * c.Count} }

// at is the rank that is distance places after base, around the ring.
func (c Call) at(base, distance int) int {
	if rank := base + distance; uint(rank) < uint(c.Size) {
		return rank
	}
	return ((base+distance)%c.Size + c.Size) % c.Size
}

// place is the rank's distance from the root.
func (c Call) place() int { return c.at(c.Rank, -c.Root) }

// part is the i-th of n nearly equal parts of s.
func (s Span) part(i, n int) Span {
	edge := func(i int) int { return s.Lo + i*(s.Len()/n) + min(i, s.Len()%n) }
	return Span{edge(i), edge(i + 1)}
}

// parts is how many parts of at most limit elements s needs.
func (s Span) parts(limit int) int { return max(1, (s.Len()+limit-1)/limit) }

func send(to int, s Span) Step { return Step{To: to, From: Nobody, Send: s} }

func recv(from int, s Span, m Merge) Step { return Step{To: Nobody, From: from, Recv: s, Merge: m} }

// mirror turns the steps of a spreading plan into those of a collecting one.
func mirror(steps []Step, m Merge) {
	slices.Reverse(steps)
	for i, s := range steps {
		steps[i] = Step{To: s.From, From: s.To, Send: s.Recv, Recv: s.Send, Merge: m}
	}
}
