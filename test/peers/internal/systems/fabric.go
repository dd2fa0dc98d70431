package systems

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// fabric is libfabric's fi_pingpong.
type fabric struct {
	name, program string
	cpus          [2]int
}

func (s *Set) findFabric(ctx context.Context) error {
	program, err := exec.LookPath("fi_pingpong")
	if err != nil {
		return errors.New("fi_pingpong is not on PATH: install it (Debian: libfabric-bin)")
	}
	about, _ := tool(ctx, "fi_info", "--version") // it runs without a version too
	version := versionIn(about)
	s.Versions = append(s.Versions, "libfabric "+version)
	s.add(Fabric, fabric{"libfabric-" + version, program, s.options.CPUs})
	return nil
}

func (f fabric) variants(j job.Job) []Variant {
	var all []Variant
	for _, mode := range []string{"msg", "tagged"} {
		arguments := func(n int) []string {
			return []string{f.program, "-p", j.Via, "-e", "rdm", "-m", mode, "-S", strconv.Itoa(j.Size), "-I", strconv.Itoa(n)}
		}
		messageNS := guessMessageNS(j)
		// Both sides need the count, and each run is sized by the one before. The tool has no
		// warm-up, so runs are long enough for its first, connecting message not to count.
		prepare := func(ctx context.Context, j job.Job) (Trial, error) {
			args := arguments(max(3, int(3*float64(j.Duration)/(2*messageNS))))
			return serve(ctx, f.cpus, nil,
				func(port string) []string { return slices.Concat(args, []string{"-B", port}) },
				func(port string) []string { return slices.Concat(args, []string{"-P", port, "127.0.0.1"}) },
				func(output string) (ns float64, err error) {
					if ns, err = parsePingpong(output, j.Size); err == nil {
						messageNS = ns
					}
					return ns, err
				})
		}
		all = append(all, Variant{System: f.name, Name: mode, Prepare: prepare})
	}
	return all
}

// parsePingpong returns the mean half round trip, in nanoseconds.
func parsePingpong(output string, size int) (float64, error) {
	for line := range strings.Lines(output) {
		fields := strings.Fields(line)
		if len(fields) != 8 {
			continue
		}
		megabytes, _ := strconv.ParseFloat(fields[5], 64) // a heading gives 0
		micros, _ := strconv.ParseFloat(fields[6], 64)
		// Both have two decimals: the larger number has more digits.
		if megabytes > micros {
			return 1e3 * float64(size) / megabytes, nil
		} else if micros > 0 {
			return 1e3 * micros, nil
		}
	}
	return 0, fmt.Errorf("fi_pingpong printed no result: %q", output)
}
