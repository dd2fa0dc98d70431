package spindle_test

import (
	"context"
	"fmt"

	"github.com/spindle-go/spindle"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The two ends are usually in different processes.
func ExampleWindow() {
	ctx := context.Background()
	node := must(spindle.Open(spindle.Config{}))
	defer func() { _ = node.Close() }()
	conn := must(node.Dial(ctx, must(node.Listen("127.0.0.1:0")).Addr()))

	window := must(node.Alloc(8, spindle.AccessAtomic))
	counter := must(conn.Attach(ctx, window.Key()))
	fmt.Println(must(counter.FetchAdd(ctx, 0, 5)), must(counter.FetchAdd(ctx, 0, 2)), must(window.Word(0)).Load())
	// Output: 0 5 7
}

func ExampleLoan() {
	ctx := context.Background()
	node := must(spindle.Open(spindle.Config{}))
	defer func() { _ = node.Close() }()
	conn := must(node.Dial(ctx, must(node.Listen("127.0.0.1:0")).Addr()))

	loan := must(conn.Loan(1 << 20))
	defer loan.Release()
	loan.Data = fmt.Appendf(loan.Data[:0], "frame %d", 1)
	if err := loan.Send(ctx, 1); err != nil {
		panic(err)
	}

	frame := must(node.Borrow(ctx, spindle.AnyTag))
	defer frame.Release()
	fmt.Printf("%s\n", frame.Data)
	// Output: frame 1
}
