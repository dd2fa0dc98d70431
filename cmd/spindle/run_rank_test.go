package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
	"github.com/spindle-go/spindle/internal/jobwire"
	"github.com/spindle-go/spindle/job"
)

// rankArgument makes the test binary a rank, which plays the scene named next.
const rankArgument = "play-rank"

func init() {
	if len(os.Args) < 3 || os.Args[1] != rankArgument {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	j, err := job.Join(ctx)
	if err != nil {
		if absent, ok := errors.AsType[*group.AbsentError](err); ok {
			fmt.Println("absent", absent.Ranks, errors.Is(err, context.DeadlineExceeded))
		}
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	scenes[os.Args[2]](ctx, j)
	cancel()
	must(j.Close())
	os.Exit(0)
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func got[T any](v T, err error) T {
	must(err)
	return v
}

func sumOfRanks(ctx context.Context, g *group.Group) int {
	sum := []int64{int64(g.Rank())}
	must(group.AllReduce(ctx, g, group.Sum, sum))
	return int(sum[0])
}

func hear(ctx context.Context, g *group.Group, rank int) string {
	buf := make([]byte, 64)
	return string(buf[:got(g.Recv(ctx, rank, spindle.AnyTag, buf)).N])
}

// awaitLoss returns when rank has gone.
func awaitLoss(ctx context.Context, g *group.Group, rank int) {
	if _, err := g.Recv(ctx, rank, spindle.Match{Tag: 99}, nil); err == nil || ctx.Err() != nil {
		panic(err)
	}
}

// roundUp returns at rank when all others have sent it all that they sent before.
func roundUp(ctx context.Context, g *group.Group, rank int) {
	if g.Rank() != rank {
		must(g.Send(ctx, rank, 7, nil))
		return
	}
	for range g.Size() - 1 {
		got(g.Recv(ctx, group.AnySource, spindle.Match{Tag: 7}, nil))
	}
}

func self(scene string, count int) job.Program {
	return job.Program{Path: got(os.Executable()), Args: []string{rankArgument, scene}, Count: count}
}

// domino has rank 2 fail in some way, and the others exit as soon as they see it.
func domino(fail func(*job.Job)) func(context.Context, *job.Job) {
	return func(ctx context.Context, j *job.Job) {
		if roundUp(ctx, j.World(), 2); j.World().Rank() == 2 {
			fail(j)
		}
		awaitLoss(ctx, j.World(), 2)
		os.Exit(1)
	}
}

var scenes = map[string]func(context.Context, *job.Job){
	"sum": func(ctx context.Context, j *job.Job) {
		fmt.Println(j.Name().Rank, j.Name().Epoch, j.Name().Job.Local(), sumOfRanks(ctx, j.World()), j.Parent() == nil)
	},
	"idle": func(ctx context.Context, _ *job.Job) {
		fmt.Fprintln(os.Stderr, "pid", os.Getpid())
		<-ctx.Done()
	},
	"exit": domino(func(*job.Job) { os.Exit(3) }),
	"die": domino(func(*job.Job) {
		must(syscall.Kill(os.Getpid(), syscall.SIGKILL))
		time.Sleep(patience)
	}),
	"close-and-dawdle": domino(func(j *job.Job) {
		_ = j.Close() // its peers are exiting
		time.Sleep(200 * time.Millisecond)
		os.Exit(3)
	}),
	// Its sockets end as under a kernel that releases the lowest descriptor first.
	"die-upwards": domino(func(*job.Job) {
		for fd := range 1000 {
			_ = syscall.Shutdown(fd, syscall.SHUT_RDWR) // most are no sockets
		}
		time.Sleep(200 * time.Millisecond)
		os.Exit(3)
	}),
	// Rank 0 fails when stdin ends. Of four ranks, 2 is not its neighbour.
	"frozen": func(ctx context.Context, j *job.Job) {
		switch rank := j.World().Rank(); {
		case j.Name().Epoch > 0:
			fmt.Fprintln(os.Stderr, "back", rank)
		case rank == 0:
			pid := hear(ctx, j.World(), 2)
			roundUp(ctx, j.World(), 0)
			fmt.Fprintln(os.Stderr, "pid", pid)
			got(io.ReadAll(os.Stdin))
			os.Exit(5)
		default:
			if rank == 2 {
				must(j.World().Send(ctx, 0, 1, []byte(strconv.Itoa(os.Getpid()))))
			}
			roundUp(ctx, j.World(), 0)
		}
		must(got(j.Rejoin(ctx)).Barrier(ctx))
	},
	// It hangs up on the answer, as a Spawn does whose context ends just then.
	"fickle": func(ctx context.Context, j *job.Job) {
		c := got(jobwire.Dial(ctx, jobwire.Address(j.Name().Job.Family())))
		command := []string{got(os.Executable()), rankArgument, "idle"}
		reply := got(jobwire.Ask(ctx, c, jobwire.Request{
			Op: jobwire.Spawn, From: jobwire.Process{Job: uint32(j.Name().Job)},
			Programs: []jobwire.Program{{Count: 1, Command: jobwire.Convert[jobwire.Text](command)}},
		}))
		must(c.Close())
		fmt.Println(got(j.Child(ctx, job.ID(reply.Job))).Wait(ctx))
	},
	"shrink": func(ctx context.Context, j *job.Job) {
		if roundUp(ctx, j.World(), 1); j.World().Rank() == 1 {
			os.Exit(4)
		}
		awaitLoss(ctx, j.World(), 1)
		_, err := j.Rejoin(ctx)
		fmt.Println(sumOfRanks(ctx, got(j.World().Shrink(ctx))), err)
	},
	"restart": func(ctx context.Context, j *job.Job) {
		world := j.World()
		switch {
		case world.Rank() != 1:
			must(world.Send(ctx, 1, 1, []byte("stale")))
			roundUp(ctx, world, 1)
			awaitLoss(ctx, world, 1)
		case j.Name().Epoch == 0:
			roundUp(ctx, world, 1)
			os.Exit(5)
		}
		fresh := got(j.Rejoin(ctx))
		if world.Rank() == 1 {
			fmt.Println("epoch", j.Name().Epoch, "heard", hear(ctx, world, 0), hear(ctx, world, 2))
		} else {
			must(world.Send(ctx, 1, 1, []byte("fresh")))
		}
		fmt.Println("sums", sumOfRanks(ctx, fresh), sumOfRanks(ctx, got(j.Rejoin(ctx))))
	},
	// Ranks 1 and 2 die together in the middle of the work, and rank 3 later.
	"recover": func(ctx context.Context, j *job.Job) {
		world, fatal := j.World(), map[uint32]int64{1: 5, 2: 5, 3: 10}[j.Name().Rank]
		if j.Name().Epoch > 0 {
			world, fatal = got(j.Rejoin(ctx)), 0
		}
		for step := []int64{0}; step[0] < 20; {
			if step[0]++; fatal > 0 && step[0] >= fatal {
				os.Exit(5)
			}
			next := []int64{step[0]}
			if err := group.AllReduce(ctx, world, group.Max, next); err == nil {
				step = next
			} else if errors.Is(err, spindle.ErrPeerLost) || errors.Is(err, group.ErrRevoked) {
				world.Revoke()
				world = got(j.Rejoin(ctx))
			} else {
				panic(err)
			}
		}
		fmt.Println(j.Name().Rank, j.Name().Epoch)
	},
	"parent": func(ctx context.Context, j *job.Job) {
		id := []uint32{0}
		if j.World().Rank() == 0 {
			id[0] = uint32(got(j.Spawn(ctx, self("child", 2), self("child", 0))).ID())
		}
		must(group.BcastSlice(ctx, j.World(), 0, id))
		child := got(j.Child(ctx, job.ID(id[0])))
		must(child.Group().Send(ctx, 2, 1, []byte("from"+strconv.Itoa(j.World().Rank()))))
		fmt.Println("parent", child.ID().Local(), child.ID().Family() == j.Name().Job.Family(),
			child.Group().Size(), hear(ctx, child.Group(), 2), child.Wait(ctx))
	},
	"child": func(ctx context.Context, j *job.Job) {
		if sumOfRanks(ctx, j.World()); j.World().Rank() == 2 {
			for rank := range j.Parent().Size() {
				must(j.Parent().Send(ctx, rank, 1, []byte("echo-"+hear(ctx, j.Parent(), rank))))
			}
		}
	},
	"mishaps": func(ctx context.Context, j *job.Job) {
		for _, p := range []job.Program{{Path: "no-such-program"}, {Path: "true"}, {Path: "true", Count: -1}} {
			_, err := j.Spawn(ctx, p)
			fmt.Println(err)
		}
		_, err := j.Child(ctx, j.Name().Job)
		fmt.Println(err)
		brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		_, err = j.Spawn(brief, job.Program{Path: "sleep", Args: []string{"1000"}})
		fmt.Println(err)
		exit, _ := errors.AsType[*job.ExitError](got(j.Spawn(ctx, self("exit", 3))).Wait(ctx))
		fmt.Println("failed with", exit.Status)
		child := got(j.Spawn(ctx, self("idle", 1)))
		must(child.Kill(ctx))
		fmt.Println(child.Wait(ctx))
	},
	"careless": func(ctx context.Context, j *job.Job) { got(j.Spawn(ctx, self("exit", 3))) },
	"nurse": func(ctx context.Context, j *job.Job) {
		// The child leaves a daemon of its own.
		wrapped := job.Program{Path: "sh", Args: []string{"-c", `(setsid sh -c 'echo pid $$ >&2; exec sleep 1000' &); exec "$@"`,
			"sh", got(os.Executable()), rankArgument, "idle"}}
		child := got(j.Spawn(ctx, wrapped))
		fmt.Fprintln(os.Stderr, "waited:", child.Wait(ctx))
		got(j.Spawn(ctx, self("idle", 1)))
		<-ctx.Done()
	},
	"alone": func(ctx context.Context, j *job.Job) {
		_, spawn := j.Spawn(ctx, job.Program{Path: "true"})
		_, rejoin := j.Rejoin(ctx)
		fmt.Println(errors.Is(spawn, errors.ErrUnsupported), errors.Is(rejoin, errors.ErrUnsupported), spawn)
	},
}
