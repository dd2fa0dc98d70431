package systems

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spindle-go/spindle/test/peers/internal/crew"
	"github.com/spindle-go/spindle/test/peers/internal/host"
	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// flavour is what differs between implementations of MPI.
type flavour struct {
	family Family
	title  string
	// marks are words of which the launcher's --version prints one.
	marks    []string
	install  string
	args     []string
	settings func(job.Job) []setting
}

var openMPI = flavour{
	family:  OpenMPI,
	title:   "Open MPI",
	marks:   []string{"Open MPI", "OpenRTE"},
	install: "Debian: gcc openmpi-bin libopenmpi-dev",
	args: []string{
		"--allow-run-as-root", "--oversubscribe", "--bind-to", "none",
		"--mca", "oob_tcp_if_include", "lo", "--mca", "pml", "ob1",
	},
	settings: func(j job.Job) []setting {
		yield := "OMPI_MCA_mpi_yield_when_idle=0"
		if crowded(j) {
			yield = "OMPI_MCA_mpi_yield_when_idle=1"
		}
		if j.Link == job.TCP {
			return []setting{{"", []string{yield, "OMPI_MCA_btl=tcp,self", "OMPI_MCA_btl_tcp_if_include=lo"}}}
		}
		const vader = "OMPI_MCA_btl=vader,self"
		all := forSize(j.Size,
			setting{"vader", []string{yield, vader}},
			setting{"vader-no-cma", []string{yield, vader, "OMPI_MCA_btl_vader_single_copy_mechanism=none"}})
		if j.Work.Collective() {
			all = append(all, setting{"coll-sm", []string{yield, vader, "OMPI_MCA_coll_sm_priority=100"}})
		}
		return all
	},
}

// Debian's MPICH runs on UCX, and so takes its settings.
var mpich = flavour{
	family:  MPICH,
	title:   "MPICH",
	marks:   []string{"HYDRA"},
	install: "Debian: gcc mpich libmpich-dev",
	args:    []string{"-hosts", "127.0.0.1", "-iface", "lo", "-bind-to", "none"},
	settings: func(j job.Job) []setting {
		all := ucxSettings(j)
		if j.Link == job.TCP {
			all[0].env = append(all[0].env, "MPIR_CVAR_NOLOCAL=1")
		}
		if crowded(j) {
			// Debian's build has no call that yields, whatever this says. Each step then
			// takes time slices, so other settings would only lengthen the run.
			return []setting{{all[0].name, append(all[0].env, "MPIR_CVAR_POLLS_BEFORE_YIELD=1")}}
		}
		if j.Work.Collective() {
			all = append(all, setting{"release-gather", append(slices.Clone(all[0].env),
				"MPIR_CVAR_BARRIER_POSIX_INTRA_ALGORITHM=release_gather",
				"MPIR_CVAR_BCAST_POSIX_INTRA_ALGORITHM=release_gather",
				"MPIR_CVAR_ALLREDUCE_POSIX_INTRA_ALGORITHM=release_gather")})
		}
		return all
	},
}

// crowded reports whether j has more processes than the run has CPUs.
func crowded(j job.Job) bool { return j.Processes > 2 }

// mpiCrews holds MPI's processes, asleep between the runs of a case: starting
// them takes longer than a run does. The key is the system, its settings and
// its placement.
type mpiCrews map[string]*crew.Crew

type mpi struct {
	flavour
	launcher, program string
	cpus              [2]int
	crews             mpiCrews
}

func (s *Set) findMPI(ctx context.Context, f flavour) error {
	// Debian adds a suffix, so that both can be installed.
	for _, suffix := range []string{"." + string(f.family), ""} {
		launcher, err := exec.LookPath("mpiexec" + suffix)
		if err != nil {
			continue
		}
		about, err := tool(ctx, launcher, "--version")
		if err != nil || !slices.ContainsFunc(f.marks, func(mark string) bool { return strings.Contains(about, mark) }) {
			continue
		}
		program, err := compile(ctx, filepath.Join(filepath.Dir(launcher), "mpicc"+suffix), "mpi.c", about)
		if err != nil {
			return fmt.Errorf("install its headers and a C compiler (%s): %w", f.install, err)
		}
		s.Versions = append(s.Versions, f.title+" "+versionIn(about))
		s.add(f.family, mpi{f, launcher, program, s.options.CPUs, s.mpi})
		return nil
	}
	return fmt.Errorf("its mpiexec is not on PATH: install %s (%s)", f.title, f.install)
}

func (m mpi) variants(j job.Job) []Variant {
	var all []Variant
	for _, s := range m.settings(j) {
		add := func(name string, window int) {
			all = append(all, Variant{
				System: string(m.family),
				Name:   strings.TrimSpace(s.name + " " + name),
				Prepare: func(ctx context.Context, j job.Job) (Trial, error) {
					return m.prepare(ctx, j, s.env, jobLine(j, window))
				},
			})
		}
		if j.Work != job.Stream {
			add("", 0)
			continue
		}
		// Each request has its own buffer, and large ones would crowd the caches.
		window := min(max((256<<10)/j.Size, 2), 64)
		add("blocking", 0)
		add("window-"+strconv.Itoa(window), window)
	}
	return all
}

func (m mpi) prepare(ctx context.Context, j job.Job, env []string, line string) (Trial, error) {
	key := fmt.Sprint(m.family, env, j.Processes, j.Placement)
	c := m.crews[key]
	if c == nil || c.Stopped() {
		var err error
		c, err = crew.Start(ctx, j.Processes, func(socket string) []host.Command {
			return []host.Command{{
				Args: m.commandLine(j, socket),
				Env:  slices.Concat(env, []string{"TMPDIR=" + filepath.Dir(socket)}),
			}}
		})
		if err != nil {
			return Trial{}, err
		}
		m.crews[key] = c
	}
	return Trial{Run: c.Run, Close: nothingToClose}, c.Prepare(ctx, line)
}

// commandLine names the program once for each rank, with that rank's CPUs.
func (m mpi) commandLine(j job.Job, socket string) []string {
	args := append([]string{m.launcher}, m.args...)
	for rank := range j.Processes {
		if rank > 0 {
			args = append(args, ":")
		}
		args = append(args, "-n", "1", m.program, socket)
		for _, cpu := range j.Placement.CPUs(m.cpus, rank) {
			args = append(args, strconv.Itoa(cpu))
		}
	}
	return args
}
