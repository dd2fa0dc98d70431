package bench

import "slices"

// Test is a kind of measurement.
type Test string

// The tests. Rate and Bandwidth run the same loop, and differ in their default
// sizes and in what they report.
const (
	Latency   Test = "latency"
	Rate      Test = "rate"
	Bandwidth Test = "bandwidth"
	Put       Test = "put"
	Get       Test = "get"
	Atomic    Test = "atomic"
	Loan      Test = "loan"
)

// wordSize is the one size of Atomic.
const wordSize = 8

// DefaultTests lists the tests to run when the user names none.
func DefaultTests() []Test { return []Test{Latency, Rate, Bandwidth} }

// Tests lists every test.
func Tests() []Test { return append(DefaultTests(), Put, Get, Atomic, Loan) }

// Sizes lists the payload sizes to measure, given those that the user named, if any.
func (t Test) Sizes(asked []int) []int {
	switch {
	case t == Atomic:
		return []int{wordSize}
	case len(asked) > 0:
		return asked
	}
	switch t {
	case Latency:
		return []int{0, 8, 1 << 10, 64 << 10}
	case Rate:
		return []int{8, 1 << 10}
	case Put, Get:
		return []int{8, 1 << 10, 1 << 20}
	case Loan:
		return []int{8, 4 << 20}
	default:
		return []int{64 << 10, 1 << 20, 16 << 20}
	}
}

// SizeRange returns the least and the greatest size that the test takes.
func (t Test) SizeRange() (least, most int) {
	switch t {
	case Atomic:
		return wordSize, wordSize
	case Put, Get:
		least = 1 // an empty access shows nothing
	}
	return least, MaxSize / t.buffers()
}

// buffers is how many payloads the listener holds at once.
func (t Test) buffers() int {
	if t == Put || t == Loan {
		return 2
	}
	return 1
}

// version is the protocol version that has brought the test. A request carries
// its test's, so a listener of any age serves all that it knows.
func (t Test) version() int {
	if slices.Contains(DefaultTests(), t) {
		return 1
	}
	return 2
}
