package plugintest_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/memory"
	"github.com/spindle-go/spindle/plugins/plugintest"
)

// busy is the Waker of a link that is never armed.
type busy struct{ plugins.Waker }

func (busy) Wake() {}

// Pair gives a test or a benchmark two links without a node.
func ExamplePair() {
	testing.Benchmark(func(b *testing.B) {
		dialler, listener := plugintest.Pair(b, memory.New(), plugintest.Options{})
		defer func() { _ = errors.Join(dialler.Close(), listener.Close()) }()
		dialler.Start(busy{})
		listener.Start(busy{})

		dialler.Send(plugins.Header{Op: 1}, []byte("hello"))
		dialler.Flush()
		frame, err := listener.Recv()
		fmt.Printf("%d %s %v\n", frame.Op, frame.Data, err)
		b.SkipNow() // a benchmark would repeat the above in b.Loop
	})
	// Output: 1 hello <nil>
}
