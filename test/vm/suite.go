package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"
)

// suite is one run of a package's tests.
type suite struct {
	testProgram
	Name, Tests, Plugin string
	Alone               bool
	Settings            []string // for its environment
}

// runSuites runs them all, even after one has failed.
func (p plan) runSuites(ctx context.Context, out io.Writer) error {
	queue := make(chan suite, len(p.Suites))
	for _, s := range p.Suites {
		queue <- s
	}
	close(queue)
	var (
		lanes   sync.WaitGroup
		mu      sync.Mutex // guards out and failed
		failed  []string
		devices sync.RWMutex
	)
	say := func(text string) {
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprint(out, text)
	}
	for range p.Lanes {
		lanes.Go(func() {
			for s := range queue {
				turn := devices.RLocker()
				if s.Alone {
					turn = &devices
				}
				turn.Lock()
				ok := s.judge(ctx, p.Verbose, say)
				turn.Unlock()
				if !ok {
					mu.Lock()
					failed = append(failed, s.Name)
					mu.Unlock()
				}
			}
		})
	}
	lanes.Wait()
	if failed != nil {
		return errors.New("failed: " + strings.Join(failed, ", "))
	}
	return nil
}

// judge fails also a suite in which no test has passed, so that an empty
// selection is noticed.
func (s suite) judge(ctx context.Context, verbose bool, say func(string)) (ok bool) {
	var log strings.Builder
	began := time.Now()
	err := s.run(ctx, func(line string) {
		if log.WriteString(line); verbose {
			say(s.Name + ": " + line)
		}
	})
	counts, failures := digest(log.String())
	if err == nil && counts["PASS"] == 0 {
		err = errors.New("no test has passed")
	}
	summary := fmt.Sprintf("%-32s %4d passed %3d skipped %4.0f s", s.Name, counts["PASS"], counts["SKIP"], time.Since(began).Seconds())
	if err != nil {
		say(fmt.Sprintf("%sFAIL %s  (%d failed; %v)\n", failures, summary, counts["FAIL"], err))
		return false
	}
	say("ok   " + summary + "\n")
	return true
}

func (s suite) run(ctx context.Context, each func(line string)) error {
	cmd := exec.CommandContext(ctx, s.Binary, "-test.v", "-test.parallel=4", "-test.timeout=30m", "-test.run="+s.Tests)
	cmd.Dir, cmd.Env = s.Dir, append(os.Environ(), needDevice, "HARNESS_FULL=1", "HARNESS_PLUGINS="+s.Plugin)
	cmd.Env = append(cmd.Env, s.Settings...)
	r, w := io.Pipe()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = w, w, time.Second
	go func() { w.CloseWithError(cmd.Run()) }()
	for lines := bufio.NewReader(r); ; {
		line, err := lines.ReadString('\n')
		if line != "" {
			each(strings.TrimSuffix(line, "\n") + "\n")
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

var (
	switchLine  = regexp.MustCompile(`^=== (?:RUN|PAUSE|CONT|NAME) +(\S*)`)
	verdictLine = regexp.MustCompile(`^ *--- (PASS|FAIL|SKIP): (\S+)`)
)

// digest reads the output of -test.v. It counts the verdicts of the tests that
// have no subtests, and keeps what was written for those that failed or never
// ended, or after the last had.
func digest(log string) (counts map[string]int, failures string) {
	var (
		order    []string
		current  string
		texts    = map[string][]string{}
		verdicts = map[string]string{}
		parents  = map[string]bool{}
	)
	for line := range strings.Lines(log) {
		if m := verdictLine.FindStringSubmatch(line); m != nil {
			verdicts[m[2]], current = m[1], ""
		} else if m := switchLine.FindStringSubmatch(line); m != nil {
			current = m[1]
			if strings.HasPrefix(line, "=== RUN") {
				order = append(order, current)
				for i, c := range current {
					parents[current[:i]] = parents[current[:i]] || c == '/'
				}
			}
		} else if line != "PASS\n" && line != "FAIL\n" {
			texts[current] = append(texts[current], line)
		}
	}
	counts = map[string]int{}
	for _, test := range order {
		verdict, ended := verdicts[test]
		if !parents[test] {
			counts[verdict]++
		}
		if (verdict == "FAIL" || !ended) && (!parents[test] || texts[test] != nil) {
			failures += "--- FAIL: " + test + "\n" + strings.Join(texts[test], "")
		}
	}
	return counts, failures + strings.Join(texts[""], "")
}
