package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"runtime"
	"time"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
)

const defaultTimeout = 5 * time.Minute

// Config configures [JoinWith]. The zero Config is ready to use.
type Config struct {
	// Node configures the job's node, but for its Name. Its Key, or SPINDLE_KEY, is
	// combined with the secret that the launcher has made for the job; its TLS
	// takes the place of both. IgnoreEnv does not hide the variables that say how
	// the process was started.
	Node spindle.Config

	// Timeout is how long Join waits for the other ranks; negative means as long as
	// its context lasts. SPINDLE_JOB_TIMEOUT; by default 5 minutes.
	Timeout time.Duration
}

// Join is [JoinWith] with the zero Config.
func Join(ctx context.Context) (*Job, error) { return JoinWith(ctx, Config{}) }

// JoinWith finds out how the process was started, opens its node, and returns when
// all ranks of the job have come. A process that no launcher started is a job of
// one. Once JoinWith has returned, ctx has no hold on the job, which the caller
// closes.
//
// If the time runs out, the error is context.DeadlineExceeded and a
// [*group.AbsentError]. To learn who is missing may take a few seconds more.
//
// A process joins its launcher's job once. JoinWith changes the process's
// environment, so that its children do not take its rank for theirs.
func JoinWith(ctx context.Context, config Config) (*Job, error) {
	j, err := join(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("job: join: %w", err)
	}
	return j, nil
}

func join(ctx context.Context, config Config) (_ *Job, err error) {
	timeout := config.Timeout
	if timeout == 0 {
		if timeout, err = timeoutFromEnv(); err != nil {
			return nil, err
		}
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s, settle, err := claim()
	if err != nil {
		return nil, err
	}
	j := &Job{starter: s}
	err = j.start(ctx, config.Node)
	defer settle(err == nil)
	if err != nil {
		_ = j.release(false) // the first error is the cause
		return nil, err
	}
	return j, nil
}

func (j *Job) start(ctx context.Context, config spindle.Config) error {
	who, err := j.starter.identify(ctx)
	if err != nil {
		return err
	}
	j.name, config.Name = who.name, who.name.String()
	if config.Key, err = who.nodeKey(config); err != nil {
		return err
	}
	if j.node, err = spindle.Open(config); err != nil {
		return err
	}
	listener, err := j.node.Listen(cmp.Or(who.listen, localAddress()))
	if err != nil {
		return err
	}
	j.me = spindle.Contact{Name: j.node.Name(), ID: j.node.ID(), Addr: listener.Addr()}
	if j.world, j.parent, err = j.starter.assemble(ctx, j.node, j.me); err != nil {
		return err
	}
	// Last, since the tools take a node's first group for its world. It waits for nobody.
	j.self, err = groupOfOne(context.WithoutCancel(ctx), j.node, j.me, "self")
	return err
}

func groupOfOne(ctx context.Context, node *spindle.Node, me spindle.Contact, name string) (*group.Group, error) {
	return group.New(ctx, node, group.Roster{ID: rand.Text(), Name: name, Members: []spindle.Contact{me}})
}

// meet makes the world of a job whose ranks know where rank 0 listens.
func meet(ctx context.Context, node *spindle.Node, name Name, size int, root, addr string) (*group.Group, error) {
	world, err := group.Meet(ctx, node, group.Meeting{Name: "world", Rank: int(name.Rank), Size: size, Root: root, Addr: addr})
	if err != nil {
		return nil, fmt.Errorf("%v of %d ranks: %w", name, size, err)
	}
	return world, nil
}

// localAddress returns an address that only this host can reach. An abstract
// socket takes no port, and is never that of an earlier process.
func localAddress() string {
	if runtime.GOOS == "linux" {
		return "unix:@spindle-job-" + rand.Text()
	}
	return "127.0.0.1:0"
}

// networkAddress has every interface. The node's settings choose which it reports.
const networkAddress = ":0"
