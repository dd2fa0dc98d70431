package job_test

import (
	"context"
	"fmt"

	"github.com/spindle-go/spindle/job"
)

// Without a launcher, a process is a job of one rank.
func ExampleJoin() {
	ctx := context.Background()
	j, err := job.Join(ctx)
	if err != nil {
		panic(err)
	}
	defer func() { _ = j.Close() }()

	world := j.World()
	fmt.Println("rank", world.Rank(), "of", world.Size(), world.Barrier(ctx))
	// Output: rank 0 of 1 <nil>
}

func ExampleParseName() {
	name, err := job.ParseName("[[4711,1],2]")
	fmt.Println(name.Job, name.Rank, name.Job.Compact(), err)
	// Output: [4711,1] 2 308740097 <nil>
}
