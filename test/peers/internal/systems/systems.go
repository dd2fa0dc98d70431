// Package systems knows how to run a job on each system that is measured, and
// which of them this machine has.
//
// A system that is missing is reported, never an error. One that listens
// beyond loopback is offered only inside a private network.
package systems

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// Family names a system on the command line and in the cases.
type Family string

// The families.
const (
	Spindle     Family = "spindle"
	UCX         Family = "ucx"
	Fabric      Family = "libfabric"
	OpenMPI     Family = "openmpi"
	MPICH       Family = "mpich"
	ZeroMQ      Family = "zeromq"
	GoUnix      Family = "go-unix"
	GoTCP       Family = "go-tcp"
	GRPCUnix    Family = "grpc-unix"
	GRPCTCP     Family = "grpc-tcp"
	NATS        Family = "nats"
	ProtoActor  Family = "protoactor"
	CacheLine   Family = "cache-line"
	Copy        Family = "copy"
	SpinningTCP Family = "spinning-tcp"
)

// Families lists them all.
var Families = []Family{
	Spindle, UCX, Fabric, OpenMPI, MPICH, ZeroMQ, GoUnix, GoTCP, GRPCUnix, GRPCTCP, NATS, ProtoActor, CacheLine, Copy, SpinningTCP,
}

// Variant is one way in which a system can do a job.
type Variant struct {
	// System is the family, with a version where several may be installed.
	System string
	// Name is empty if there is one way only.
	Name string
	// Prepare does all that can be done before the clock starts.
	Prepare func(ctx context.Context, j job.Job) (Trial, error)
}

// Trial is a prepared run. Close is called even if Run was not.
type Trial struct {
	Run   func(context.Context) ([]job.Tally, error)
	Close func() error
}

type system interface {
	variants(job.Job) []Variant
}

// Options says where to look, and what may be done.
type Options struct {
	CPUs [2]int
	// UCXPrefixes are searched beside PATH.
	UCXPrefixes []string
	// Exposed, if not nil, is why this process has no private network.
	Exposed error
}

// Set holds the systems that were found.
type Set struct {
	// Versions and Missing have a line for each outside system that was asked for.
	Versions, Missing []string

	options Options
	found   map[Family][]system
	mpi     mpiCrews
}

// Find looks for the wanted systems, and compiles what they need.
func Find(ctx context.Context, wanted []Family, o Options) *Set {
	s := &Set{options: o, found: map[Family][]system{}, mpi: mpiCrews{}}
	for _, family := range wanted {
		if err := s.find(ctx, family); err != nil {
			s.Missing = append(s.Missing, fmt.Sprintf("%s: %v", family, err))
		}
	}
	return s
}

func (s *Set) find(ctx context.Context, family Family) error {
	if s.options.Exposed != nil && slices.Contains([]Family{UCX, Fabric, OpenMPI, MPICH}, family) {
		return fmt.Errorf("it would listen beyond loopback (%w): run as root, or allow user namespaces", s.options.Exposed)
	}
	switch family {
	case UCX:
		return s.findUCX(ctx)
	case Fabric:
		return s.findFabric(ctx)
	case OpenMPI:
		return s.findMPI(ctx, openMPI)
	case MPICH:
		return s.findMPI(ctx, mpich)
	case ZeroMQ:
		return s.findZeroMQ(ctx)
	case CacheLine:
		s.add(family, cacheLine{s.options.CPUs})
	default:
		s.add(family, native{family, s.options.CPUs})
		s.noteModules(family)
	}
	return nil
}

func (s *Set) add(family Family, found system) {
	s.found[family] = append(s.found[family], found)
}

// Variants returns every way in which the family can do j here.
func (s *Set) Variants(family Family, j job.Job) []Variant {
	var all []Variant
	for _, found := range s.found[family] {
		all = append(all, found.variants(j)...)
	}
	return all
}

// Rest ends the processes that are kept between runs. The set stays usable.
func (s *Set) Rest() error {
	var err error
	for _, c := range s.mpi {
		err = errors.Join(err, c.Close())
	}
	clear(s.mpi)
	return err
}

func nothingToClose() error { return nil }
