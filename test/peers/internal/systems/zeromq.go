package systems

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spindle-go/spindle/test/peers/internal/host"
	"github.com/spindle-go/spindle/test/peers/internal/job"
)

type zeroMQ struct {
	program string
	cpus    [2]int
}

func (s *Set) findZeroMQ(ctx context.Context) error {
	const install = "install a C compiler and ZeroMQ's headers (Debian: gcc libzmq3-dev)"
	program, err := compile(ctx, "cc", "zeromq.c", "", "-lzmq")
	if err != nil {
		return fmt.Errorf("%s: %w", install, err)
	}
	version, err := tool(ctx, program)
	if err != nil {
		return fmt.Errorf("%s: %w", install, err)
	}
	s.Versions = append(s.Versions, "ZeroMQ "+versionIn(version))
	s.add(ZeroMQ, zeroMQ{program, s.options.CPUs})
	return nil
}

func (z zeroMQ) variants(job.Job) []Variant {
	return []Variant{{System: string(ZeroMQ), Prepare: z.prepare}}
}

func (z zeroMQ) prepare(ctx context.Context, j job.Job) (Trial, error) {
	return prepareOnce(ctx, j, jobLine(j, 0), func(socket string, rank int) host.Command {
		return host.Command{
			Args: []string{z.program, socket, strconv.Itoa(rank), strconv.Itoa(j.Processes - 1)},
			CPUs: j.Placement.CPUs(z.cpus, rank),
		}
	})
}
