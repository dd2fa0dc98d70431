package observe_test

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
	"github.com/spindle-go/spindle/job"
	"github.com/spindle-go/spindle/observe"
)

// roleVariable makes the test binary a rank that plays one of the roles.
const roleVariable = "OBSERVE_TEST_ROLE"

const secret = "a-secret-payload"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func tagged(tag spindle.Tag) spindle.Match { return spindle.Match{Tag: tag} }

func next(g *group.Group) int { return (g.Rank() + 1) % g.Size() }

func recvNext(ctx context.Context, g *group.Group) {
	_, _ = g.Recv(ctx, next(g), tagged(1), make([]byte, 16)) // line: ring
}

func play(role string) {
	ctx := context.Background()
	j := must(job.JoinWith(ctx, job.Config{Node: spindle.Config{ConnBudget: 256 << 10, PeerTimeout: -1}}))
	roles[role](ctx, j.World())
	time.Sleep(time.Hour)
}

var roles = map[string]func(context.Context, *group.Group){
	"ring": recvNext,
	"wrong tag": func(ctx context.Context, g *group.Group) {
		_ = group.SendSlice(ctx, g, next(g), 2, []byte(secret))
		recvNext(ctx, g)
	},
	"rank 0 sleeps": func(ctx context.Context, g *group.Group) {
		if g.Rank() != 0 {
			_, _ = g.Recv(ctx, group.AnySource, spindle.AnyTag, nil)
		}
	},
	"any source": func(ctx context.Context, g *group.Group) {
		var all sync.WaitGroup
		all.Go(func() { recvNext(ctx, g) })
		all.Go(func() { _, _ = g.Probe(ctx, group.AnySource, tagged(5)) })
		all.Wait()
	},
	"sleeping goroutine": func(ctx context.Context, g *group.Group) {
		go time.Sleep(time.Hour)
		recvNext(ctx, g)
	},
	"no budget": func(ctx context.Context, g *group.Group) {
		_ = g.Send(ctx, next(g), 3, make([]byte, 1<<20))
	},
	"flood": func(ctx context.Context, g *group.Group) {
		for g.Send(ctx, next(g), 3, make([]byte, 64)) == nil {
			continue
		}
	},
	"collective": func(ctx context.Context, g *group.Group) {
		backwards := must(g.Split(ctx, 0, -g.Rank()))
		if backwards.SetName("backwards"); g.Rank() == 0 {
			_ = backwards.Bcast(ctx, 0, make([]byte, 24))
		} else {
			recvNext(ctx, g)
		}
	},
	"rank 0 closes": func(ctx context.Context, g *group.Group) {
		if _ = g.Barrier(ctx); g.Rank() == 0 {
			_ = g.Close()
		} else {
			recvNext(ctx, g)
		}
	},
	"signal": func(ctx context.Context, g *group.Group) {
		observe.DumpOnSignal(os.Stdout, observe.Query{Group: g, Patience: patience})
		recvNext(ctx, g)
	},
	"plain": func(ctx context.Context, g *group.Group) {
		_ = g.Node().Close()
		os.Args[0] = "odd\x1b[2J\n"
		a := must(spindle.Open(spindle.Config{Name: "a"}))
		b := must(spindle.Open(spindle.Config{Name: "b"}))
		l := must(a.Listen("127.0.0.1:0"))
		out := must(b.Dial(ctx, l.Addr()))
		in := must(l.Accept(ctx))
		fmt.Println("ready")
		go func() { _ = out.SendSync(ctx, 1, nil) }()
		_, _ = in.Recv(ctx, tagged(2), nil)
	},
}
