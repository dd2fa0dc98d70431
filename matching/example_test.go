package matching_test

import (
	"fmt"

	"github.com/spindle-go/spindle/matching"
)

// Of two receives that want a message, the one that was posted first gets it.
func ExamplePosted() {
	var posted matching.Posted[string]
	posted.Add(&matching.Receive[string]{Value: "tag 7 from anyone"}, matching.Pattern{Source: matching.AnySource, Tag: 7})
	posted.Add(&matching.Receive[string]{Value: "any tag from 1"}, matching.Pattern{Source: 1, Ignore: ^uint64(0)})

	for r := posted.Find(1, 7); r != nil; r = posted.Find(1, 7) {
		fmt.Println(r.Value)
		posted.Remove(r)
	}
	// Output:
	// tag 7 from anyone
	// any tag from 1
}

// Of two messages that a receive wants, it gets the one that came first.
func ExampleUnexpected() {
	var unexpected matching.Unexpected[string]
	unexpected.Add(&matching.Message[string]{Value: "first"}, 1, 5)
	unexpected.Add(&matching.Message[string]{Value: "second"}, 2, 7)
	unexpected.Add(&matching.Message[string]{Value: "third"}, 1, 7)

	fmt.Println(unexpected.Find(matching.Pattern{Source: matching.AnySource, Tag: 7}).Value)
	// Output: second
}
