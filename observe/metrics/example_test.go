package metrics_test

import (
	"context"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/observe/metrics"
)

func ExampleNewCollector() {
	ctx := context.Background()
	node := must(spindle.Open(spindle.Config{}))
	defer func() { _ = node.Close() }()
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(node))

	conn := must(node.Dial(ctx, must(node.Listen("127.0.0.1:0")).Addr()))
	check(conn.Send(ctx, 7, []byte("hello")))
	check(conn.Flush(ctx))
	for _, family := range must(registry.Gather()) {
		if family.GetName() == "spindle_sent_bytes_total" {
			fmt.Println(family.GetMetric()[0].GetCounter().GetValue())
		}
	}
	// Output: 5
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
