package systems

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spindle-go/spindle/test/peers/internal/host"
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
		s.add(UCX, ucx{name, program, quickStart(version), s.options.CPUs})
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
	case j.Link == job.TCP:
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

func (r *ucxRunner) prepare(ctx context.Context, j job.Job) (Trial, error) {
	port, err := freePort()
	if err != nil {
		return Trial{}, err
	}
	server, err := host.Start(host.Command{Args: []string{r.program, "-p", strconv.Itoa(port)}, Env: r.env, CPUs: r.cpus[1:]})
	if err != nil {
		return Trial{}, err
	}
	if err := awaitListener(ctx, server, port); err != nil {
		server.Stop()
		return Trial{}, err
	}
	return Trial{
		Run: func(ctx context.Context) ([]job.Tally, error) { return r.run(ctx, j, server, port) },
		Close: func() error {
			server.Stop()
			return nil
		},
	}, nil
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

func (r *ucxRunner) run(ctx context.Context, j job.Job, server *host.Process, port int) ([]job.Tally, error) {
	test, messages := perftests[j.Work], 1.0
	if j.Work == job.PingPong || j.Work == job.PutPingPong {
		messages = 2
	}
	n := max(3, int(float64(j.Duration)/(messages*r.messageNS)))
	output, err := host.Output(ctx, host.Command{
		Args: []string{
			r.program, "127.0.0.1", "-p", strconv.Itoa(port), "-t", test, "-s", strconv.Itoa(j.Size),
			"-n", strconv.Itoa(n), "-w", strconv.Itoa(n/8 + 1), "-f", "-v",
		},
		Env:  r.env,
		CPUs: r.cpus[:1],
	})
	if err == nil {
		err = server.Wait(ctx)
	}
	if err != nil {
		return nil, err
	}
	ns, err := parsePerftest(output)
	if err != nil {
		return nil, err
	}
	r.messageNS = ns
	return []job.Tally{{job.Messages: 1, job.Elapsed: ns}}, nil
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

// freePort can race with nobody: the network is private, and runs take turns.
func freePort() (int, error) {
	l, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	return int(l.Addr().(*net.TCPAddr).AddrPort().Port()), l.Close()
}

// awaitListener watches the kernel's table: the server would take a trial
// connection for its one client.
func awaitListener(ctx context.Context, server *host.Process, port int) error {
	tick := time.NewTicker(2 * time.Millisecond)
	defer tick.Stop()
	for {
		table, err := os.ReadFile("/proc/net/tcp")
		if err != nil || listening(string(table), port) {
			return err
		}
		select {
		case <-tick.C:
			continue
		case <-server.Done():
		case <-ctx.Done():
		}
		return errors.Join(errors.New("the ucx_perftest server did not listen"), server.Wait(ctx))
	}
}

func listening(table string, port int) bool {
	const stateListen = "0A"
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) > 3 && strings.HasSuffix(fields[1], fmt.Sprintf(":%04X", port)) && fields[3] == stateListen {
			return true
		}
	}
	return false
}
