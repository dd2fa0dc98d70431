// Rank is the program that the tests of jobs start. It joins its job, does what its
// argument says, and leaves.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/job"
)

var deeds = map[string]func(context.Context, *job.Job) error{
	"leave":   func(context.Context, *job.Job) error { return nil },
	"barrier": barrier,
	"plugins": plugins,
	"inspect": inspect,
	"size":    func(_ context.Context, j *job.Job) error { return say("size", j.World().Size()) },
	"parting": parting,
	"ring":    ring,
	"orphan":  orphan,
}

func main() {
	log.SetFlags(0)
	ctx := context.Background()
	j, err := job.Join(ctx)
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(deeds[os.Args[1]](ctx, j), j.Close()); err != nil {
		log.Fatal(err)
	}
}

func say(what string, value any) error {
	_, err := fmt.Printf("%s %v\n", what, value)
	return err
}

func barrier(ctx context.Context, j *job.Job) error {
	if err := j.World().Barrier(ctx); err != nil {
		return err
	}
	return say("passed", j.Name())
}

// plugins prints the rank, and the plugin that leads to each other rank.
func plugins(ctx context.Context, j *job.Job) error {
	var names []string
	for rank := range j.World().Size() {
		if rank == j.World().Rank() {
			names = append(names, "-")
			continue
		}
		member, _ := j.World().Member(rank)
		conn, err := j.Node().DeclareContact(member)
		if err != nil {
			return err
		}
		if err := conn.Flush(ctx); err != nil {
			return err
		}
		names = append(names, conn.Plugin())
	}
	return errors.Join(say(job.FormatRank(j.Name().Rank), names), j.World().Barrier(ctx))
}

// inspect prints what a launcher must bring about.
func inspect(ctx context.Context, j *job.Job) error {
	me, _ := j.World().Member(j.World().Rank())
	_, again := job.Join(ctx)
	child, err := exec.Command(os.Args[0], "size").CombinedOutput()
	if err != nil {
		return fmt.Errorf("child: %w: %s", err, child)
	}
	stranger, err := spindle.Open(spindle.Config{IgnoreEnv: true, LogLevel: "off"})
	if err != nil {
		return err
	}
	_, refusal := stranger.Dial(ctx, me.Addr)
	return errors.Join(
		say("name", j.Node().Name()), say("addr", me.Addr), say("again", again), say("child", strings.TrimSpace(string(child))),
		say("keyed", errors.Is(refusal, spindle.ErrUnauthorized)), stranger.Close(), j.World().Barrier(ctx),
	)
}

// parting has every rank send to the last and leave at once. The last counts the bytes.
func parting(ctx context.Context, j *job.Job) error {
	last, data := j.World().Size()-1, make([]byte, 1000)
	if j.World().Rank() != last {
		return j.World().Send(ctx, last, 0, data)
	}
	total := 0
	for rank := range last {
		status, err := j.World().Recv(ctx, rank, spindle.AnyTag, data)
		if err != nil {
			return err
		}
		total += status.N
	}
	return say("received", total)
}
