package job

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// way is one kind of launcher.
type way struct {
	name string
	// variables together tell one rank of one launch from any other. Those of a
	// way that has none are removed when they are used.
	variables []string
	// find returns nil, nil if the process was not started this way.
	find func() (starter, error)
}

// ways has first those that are found inside the others: a process inherits the
// variables of every launcher around its own.
func ways() []way {
	return []way{
		{"spindle run", nil, underLauncher},
		{"plain variables", []string{rankVariable, sizeVariable, rootVariable}, underPlainVariables},
		{"PMI", nil, underPMI},
		{"mpirun", []string{ompiRank, ompiNamespace, ompiFolder}, underMpirun},
		{"srun", []string{slurmJob, slurmStep, slurmRank}, underSrun},
		{"an indexed Job", []string{indexVariable, sizeVariable, rootVariable}, underIndexedJob},
	}
}

func (w way) fingerprint() string {
	values := make([]string, len(w.variables))
	for i, name := range w.variables {
		values[i] = getenv(name)
	}
	return digest(w.name, values...)[:12]
}

// detect returns a nil starter for a process that is alone.
func detect() (name string, s starter, err error) {
	// A process that has replaced its program keeps its rank.
	taken := strings.Split(getenv(joinedVariable), ",")
	if taken[0] == strconv.Itoa(os.Getpid()) {
		taken = nil
	}
	var stale error
	for _, w := range ways() {
		if w.variables != nil && slices.Contains(taken, w.fingerprint()) {
			continue
		}
		s, err := w.find()
		switch {
		case errors.Is(err, errStalePMI):
			// An mpirun between the PMI launcher and this process closes the descriptor.
			stale = err
		case stale != nil && w.name != "mpirun":
			return "", nil, stale
		case s != nil || err != nil:
			return w.name, s, err
		}
	}
	return "", nil, stale
}

// markTaken tells this process's children that every rank in its environment,
// also those of the launchers further out, is not theirs.
func markTaken() {
	marks := []string{strconv.Itoa(os.Getpid())}
	for _, w := range ways() {
		if w.variables != nil {
			marks = append(marks, w.fingerprint())
		}
	}
	_ = os.Setenv(joinedVariable, strings.Join(marks, ",")) // it fails only for a bad name or a NUL
}

// membership is the process's one place in its launcher's job.
var membership struct {
	sync.Mutex
	// tried names the way of the first Join that was not alone.
	tried string
	held  bool
}

// claim returns the process's starter. The caller then settles whether it has joined.
func claim() (s starter, settle func(joined bool), err error) {
	membership.Lock()
	defer membership.Unlock()
	if membership.held {
		return nil, nil, fmt.Errorf("this process has called Join before, and has one rank (from %s): pass the first Job around", membership.tried)
	}
	name, s, err := detect()
	switch {
	case membership.tried != "" && membership.tried != name:
		return nil, nil, fmt.Errorf("an earlier Join has failed, and %s gives a process no second try", membership.tried)
	case err != nil:
		return nil, nil, err
	case s == nil:
		return alone{}, func(bool) {}, nil
	}
	membership.tried, membership.held = name, true
	return s, func(joined bool) {
		membership.Lock()
		defer membership.Unlock()
		membership.held = joined
		markTaken()
		if joined {
			hidePMI() // it may be that of a launcher further out
		}
	}, nil
}
