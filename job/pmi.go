package job

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
	"github.com/spindle-go/spindle/job/internal/pmi"
)

const (
	pmiDescriptor = "PMI_FD"
	pmiRank       = "PMI_RANK"
	pmiSize       = "PMI_SIZE"
	pmiPort       = "PMI_PORT"
	pmiID         = "PMI_ID"

	// The entries of the launcher's key-value store. Ranks of another version miss
	// them, and say so.
	pmiKeyEntry  = "spindle1-key"
	pmiRootEntry = "spindle1-root"

	// rollCallTime bounds the search for missing ranks, and farewellTime the last
	// exchange with the launcher.
	rollCallTime = 3 * time.Second
	farewellTime = 10 * time.Second
)

var errStalePMI = errors.New("not a socket that this process has inherited: a wrapper between the launcher and the program must leave it open")

// abandonedPMI keeps the connection of a failed Join from the garbage collector.
// A launcher kills the whole job when it ends unannounced, which is right, but
// only once the program has printed its error. A process has one at most.
var abandonedPMI atomic.Pointer[pmi.Client]

// pmiStarter starts a job under Hydra or Slurm. Rank 0 publishes the key and its
// address there, and the ranks exchange the rest at a meeting: that is n requests
// to the launcher, not n².
type pmiStarter struct {
	// Either descriptor, or port and id, say where the launcher is.
	descriptor, id int
	port           string

	place
	name   Name
	client *pmi.Client
}

func underPMI() (starter, error) {
	if text := getenv(pmiDescriptor); text != "" {
		fd, err := parseNumber(pmiDescriptor, text, 0, math.MaxInt32)
		if err != nil {
			return nil, err
		}
		if !inheritedSocket(fd) {
			return nil, fmt.Errorf("%s=%d: %w", pmiDescriptor, fd, errStalePMI)
		}
		p, err := parsePlace(getenv, pmiRank, pmiSize)
		return &pmiStarter{descriptor: fd, place: p}, err
	}
	if port := getenv(pmiPort); port != "" {
		id, err := parseNumber(pmiID, getenv(pmiID), 0, math.MaxInt32)
		return &pmiStarter{port: port, id: id}, err
	}
	return nil, nil
}

// inheritedSocket is false for a number that this process has used again: Go
// opens everything close-on-exec.
func inheritedSocket(fd int) bool {
	var stat unix.Stat_t
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return err == nil && flags&unix.FD_CLOEXEC == 0 && unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFSOCK
}

// hidePMI keeps children from the launcher, which talks to a rank once.
func hidePMI() {
	_, _ = os.Unsetenv(pmiDescriptor), os.Unsetenv(pmiPort) // on Unix they cannot fail
}

func (s *pmiStarter) connect(ctx context.Context) error {
	hidePMI()
	conn, err := s.dial(ctx)
	if err != nil {
		return fmt.Errorf("reach the launcher's PMI: %w", err)
	}
	s.client = pmi.NewClient(conn)
	if s.port != "" {
		given, err := s.client.Introduce(ctx, s.id)
		if err != nil {
			return err
		}
		if s.place, err = parsePlace(func(name string) string { return given[name] }, "rank", "size"); err != nil {
			return fmt.Errorf("PMI: %w", err)
		}
	}
	return s.client.Init(ctx)
}

func (s *pmiStarter) dial(ctx context.Context) (net.Conn, error) {
	if s.port != "" {
		return new(net.Dialer).DialContext(ctx, "tcp", s.port)
	}
	file := os.NewFile(uintptr(s.descriptor), pmiDescriptor)
	defer file.Close()
	return net.FileConn(file) // a copy that children do not inherit
}

func (s *pmiStarter) identify(ctx context.Context) (who identity, err error) {
	if err := s.connect(ctx); err != nil {
		return who, err
	}
	s.name = s.in(firstJobOf(s.client.Store()))
	who.name = s.name
	if oneHost, err := s.client.OneHost(ctx); err != nil {
		return who, err
	} else if !oneHost && s.size > 1 {
		who.listen = networkAddress
	}
	who.key, err = s.share(ctx, pmiKeyEntry, newKey())
	return who, err
}

func (s *pmiStarter) assemble(ctx context.Context, node *spindle.Node, me spindle.Contact) (world, parent *group.Group, err error) {
	root, err := s.share(ctx, pmiRootEntry, me.Addr)
	if err == nil {
		world, err = meet(ctx, node, s.name, s.size, root, me.Addr)
	}
	return world, nil, err
}

// share returns rank 0's value, once all ranks have called it.
func (s *pmiStarter) share(ctx context.Context, entry, value string) (string, error) {
	if s.rank == 0 {
		if err := s.client.Put(ctx, entry, value); err != nil {
			return "", err
		}
	}
	// The store shows nothing until all have passed the barrier, so it cannot say who
	// has not. The name service answers at any time.
	signed, err := s.client.Publish(ctx, s.signature(entry, s.rank))
	if err != nil {
		return "", err
	}
	if err := s.client.Barrier(ctx); err != nil {
		if signed && errors.Is(err, context.DeadlineExceeded) {
			err = s.rollCall(ctx, entry, err)
		}
		return "", fmt.Errorf("%v of %d ranks: %w", s.name, s.size, err)
	}
	value, err = s.client.Get(ctx, entry)
	if errors.Is(err, pmi.ErrNotFound) {
		err = fmt.Errorf("%w: rank 0 is another program, or was built with another release", err)
	}
	return value, err
}

// signature holds the store's name, since one name service may serve many jobs.
func (s *pmiStarter) signature(entry string, rank int) string {
	return fmt.Sprintf("%s-%s-%d", entry, digest("", s.client.Store())[:16], rank)
}

// rollCall returns cause, with the ranks that have not signed for entry.
func (s *pmiStarter) rollCall(ctx context.Context, entry string, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollCallTime)
	defer cancel()
	var absent []int
	for rank := range s.size {
		found, err := s.client.Lookup(ctx, s.signature(entry, rank))
		if err != nil {
			cause = fmt.Errorf("%w (the launcher did not tell of the ranks from %d up)", cause, rank)
			break
		} else if !found {
			absent = append(absent, rank)
		}
	}
	if len(absent) == 0 {
		return cause
	}
	return &group.AbsentError{Ranks: absent, Left: entry != pmiKeyEntry, Err: cause}
}

func (s *pmiStarter) leave(joined bool) error {
	if !joined {
		abandonedPMI.Store(s.client)
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
	defer cancel()
	if err := s.client.Finalize(ctx); err != nil {
		return fmt.Errorf("job: close: %w", err)
	}
	return nil
}
