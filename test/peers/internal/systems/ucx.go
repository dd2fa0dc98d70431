package systems

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// quickStart has UCX 1.22 hook mmap through the relocation table. Its default,
// to patch the code, takes 0.4 s, and would part the first probe from the run
// by as much. UCX 1.13 hangs in this mode, and no hooks at all slow a rendezvous.
func quickStart(version string) []string {
	if strings.HasPrefix(version, "1.22.") {
		return []string{"UCX_MEM_MMAP_HOOK_MODE=reloc"}
	}
	return nil
}

// ucx is one installation of ucx_perftest.
type ucx struct {
	name, program string
	env           []string
	cpus          [2]int
	// plugins says that the ucx plugin loads this one's library.
	plugins bool
}

func (s *Set) findUCX(ctx context.Context) error {
	const perftest = "ucx_perftest"
	var programs []string
	add := func(path string) bool {
		path, err := exec.LookPath(path)
		if err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		if err == nil && !slices.Contains(programs, path) {
			programs = append(programs, path)
		}
		return err == nil
	}
	// All of PATH, since an active conda environment hides the system's copy.
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		add(filepath.Join(dir, perftest))
	}
	if conda := os.Getenv("CONDA_PREFIX"); conda != "" {
		add(filepath.Join(conda, "bin", perftest))
	}
	for _, prefix := range s.options.UCXPrefixes {
		if !add(filepath.Join(prefix, "bin", perftest)) {
			s.Missing = append(s.Missing, fmt.Sprintf("ucx: %q has no bin/%s", prefix, perftest))
		}
	}

	seen := map[string]int{}
	for _, program := range programs {
		about, _ := tool(ctx, filepath.Join(filepath.Dir(program), "ucx_info"), "-v") // it runs without a version too
		version := versionIn(about)
		name := "ucx-" + version
		if seen[version]++; seen[version] > 1 {
			name += "#" + strconv.Itoa(seen[version])
		}
		s.Versions = append(s.Versions, "UCX "+version)
		s.add(UCX, ucx{name, program, quickStart(version), s.options.CPUs, strings.HasPrefix(program, "/usr/")})
	}
	switch {
	case len(programs) == 0:
		return errors.New("ucx_perftest is not on PATH: install it (Debian: ucx-utils; conda-forge: ucx), or pass -ucx PREFIX")
	case len(programs) == 1 && len(s.options.UCXPrefixes) == 0:
		s.Missing = append(s.Missing, "a second UCX: a newer one is often faster; install conda-forge's ucx and pass -ucx PREFIX")
	}
	return nil
}

func (u ucx) variants(j job.Job) []Variant {
	if j.Link == job.UCX && !u.plugins {
		return nil
	}
	var all []Variant
	for _, s := range ucxSettings(j) {
		r := &ucxRunner{program: u.program, cpus: u.cpus, env: slices.Concat(s.env, u.env), messageNS: guessMessageNS(j)}
		all = append(all, Variant{System: u.name, Name: s.name, Prepare: r.prepare})
	}
	return all
}

// guessMessageNS sizes a first run only.
func guessMessageNS(j job.Job) float64 {
	switch {
	case strings.HasPrefix(j.Via, "udp"):
		return 10_000 + 4*float64(j.Size)
	case j.Link == job.TCP || strings.HasPrefix(j.Via, "tcp"):
		return 10_000 + float64(j.Size)/2
	case j.Work == job.Stream || j.Work == job.FetchAdd:
		return 100 + float64(j.Size)/8
	default:
		return 400 + float64(j.Size)/6
	}
}

// ucxRunner runs one variant. ucx_perftest takes a count and no time limit, so
// each run is sized by the speed of the one before.
type ucxRunner struct {
	program   string
	cpus      [2]int
	env       []string
	messageNS float64
}

// perftests names the test that does each work. All are at the UCP level.
var perftests = map[job.Work]string{
	job.PingPong:    "tag_lat",
	job.Stream:      "tag_bw",
	job.PutPingPong: "ucp_put_lat",
	job.PutStream:   "ucp_put_bw",
	job.Get:         "ucp_get",
	job.FetchAdd:    "ucp_fadd",
}

func (r *ucxRunner) prepare(ctx context.Context, j job.Job) (Trial, error) {
	messages := 1.0
	if j.Work == job.PingPong || j.Work == job.PutPingPong {
		messages = 2
	}
	n := max(3, int(float64(j.Duration)/(messages*r.messageNS)))
	return serve(ctx, r.cpus, r.env,
		func(port string) []string { return []string{r.program, "-p", port} },
		func(port string) []string {
			return []string{
				r.program, "127.0.0.1", "-p", port, "-t", perftests[j.Work], "-s", strconv.Itoa(j.Size),
				"-n", strconv.Itoa(n), "-w", strconv.Itoa(n/8 + 1), "-f", "-v",
			}
		},
		func(output string) (ns float64, err error) {
			if ns, err = parsePerftest(output); err == nil {
				r.messageNS = ns
			}
			return ns, err
		})
}

// parsePerftest returns the mean time per message, in nanoseconds, from the
// output of ucx_perftest -f -v. In a ping-pong that is half a round trip.
func parsePerftest(output string) (float64, error) {
	var names []string
	last := map[string]float64{}
	for line := range strings.Lines(output) {
		fields := strings.Split(strings.TrimSpace(line), ",")
		if fields[0] == "iterations" {
			names = fields
		} else if len(fields) == len(names) {
			for i, field := range fields {
				if value, err := strconv.ParseFloat(field, 64); err == nil {
					last[names[i]] = value
				}
			}
		}
	}
	// Both columns are rounded: the larger number has more digits left.
	ns, rate := 1e3*last["overall_lat"], last["overall_mr"]
	if rate > ns {
		ns = 1e9 / rate
	}
	if !(ns > 0) {
		return 0, fmt.Errorf("ucx_perftest printed no result: %q", output)
	}
	return ns, nil
}
