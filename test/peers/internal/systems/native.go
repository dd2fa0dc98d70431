package systems

import (
	"context"
	"encoding/json"
	"os"
	"runtime/debug"
	"slices"
	"strconv"

	"github.com/spindle-go/spindle/test/peers/internal/crew"
	"github.com/spindle-go/spindle/test/peers/internal/host"
	"github.com/spindle-go/spindle/test/peers/internal/job"
	"github.com/spindle-go/spindle/test/peers/internal/probe"
)

// WorkerArg makes this program a worker. A socket and a rank follow it.
const WorkerArg = "worker"

// native is a system whose workers are this very program.
type native struct {
	family Family
	cpus   [2]int
}

// modules lists the libraries of the peers that are linked into this program.
var modules = map[Family][]string{
	GRPCUnix:   {"google.golang.org/grpc"},
	GRPCTCP:    {"google.golang.org/grpc"},
	NATS:       {"github.com/nats-io/nats-server/v2", "github.com/nats-io/nats.go"},
	ProtoActor: {"github.com/asynkron/protoactor-go", "google.golang.org/grpc"},
}

func (s *Set) noteModules(family Family) {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return
	}
	for _, m := range info.Deps {
		if line := m.Path + " " + m.Version; slices.Contains(modules[family], m.Path) && !slices.Contains(s.Versions, line) {
			s.Versions = append(s.Versions, line)
		}
	}
}

// variants tries both ways where a setting helps on some machines only.
func (n native) variants(j job.Job) []Variant {
	usual := Variant{System: string(n.family), Prepare: n.prepare}
	tuned := Variant{System: usual.System, Prepare: func(ctx context.Context, j job.Job) (Trial, error) {
		j.Tuned = true
		return n.prepare(ctx, j)
	}}
	switch {
	case n.family == NATS && j.Work != job.Flood && j.Goroutines == 1:
		tuned.Name = "unbuffered"
	case n.family != Spindle && j.Door == job.NetConn && j.Work == job.Stream:
		tuned.Name = "large buffers"
	default:
		return []Variant{usual}
	}
	return []Variant{usual, tuned}
}

func (n native) prepare(ctx context.Context, j job.Job) (Trial, error) {
	switch n.family {
	case Spindle:
	case Copy:
		j.Work, j.Processes = job.Copy, 1
	case NATS:
		j.Link, j.Processes = job.NATS, j.Processes+1
	default:
		j.Link = job.Link(n.family)
	}
	self, err := os.Executable()
	if err != nil {
		return Trial{}, err
	}
	line, err := json.Marshal(j)
	if err != nil {
		return Trial{}, err
	}
	var env []string
	if j.MaxProcs > 0 {
		env = []string{"GOMAXPROCS=" + strconv.Itoa(j.MaxProcs)}
	}
	return prepareOnce(ctx, j, string(line), func(socket string, rank int) host.Command {
		return host.Command{
			Args: []string{self, WorkerArg, socket, strconv.Itoa(rank)},
			Env:  env,
			CPUs: j.Placement.CPUs(n.cpus, rank),
		}
	})
}

// prepareOnce starts a process per rank, for one run.
func prepareOnce(ctx context.Context, j job.Job, line string, command func(socket string, rank int) host.Command) (Trial, error) {
	c, err := crew.Start(ctx, j.Processes, func(socket string) []host.Command {
		commands := make([]host.Command, j.Processes)
		for rank := range commands {
			commands[rank] = command(socket, rank)
		}
		return commands
	})
	if err != nil {
		return Trial{}, err
	}
	return Trial{Run: c.Run, Close: c.Close}, c.Prepare(ctx, line)
}

// cacheLine is the probe, run for as long as any other system.
type cacheLine struct{ cpus [2]int }

func (c cacheLine) variants(job.Job) []Variant {
	return []Variant{{System: string(CacheLine), Prepare: c.prepare}}
}

func (c cacheLine) prepare(_ context.Context, j job.Job) (Trial, error) {
	return Trial{Close: nothingToClose, Run: func(context.Context) ([]job.Tally, error) {
		batches, err := probe.Run(c.cpus, j.Duration)
		t := job.Tally{job.Messages: float64(len(batches))}
		for _, ns := range batches {
			t[job.Elapsed] += ns
		}
		return []job.Tally{t}, err
	}}, nil
}
