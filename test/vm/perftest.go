package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	// perftestPort is where perftest's two processes meet: its own default.
	perftestPort  = 18515
	perftestLimit = time.Minute
	perftestPoll  = 20 * time.Millisecond
)

// perftest runs both ends of c's program on this machine, and returns the median
// latency in microseconds or the mean bandwidth in MB a second.
func perftest(ctx context.Context, c comparison) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, perftestLimit)
	defer cancel()
	iterations := "2000"
	if c.isBandwidth() {
		iterations = "100"
	}
	command := []string{c.program, "--CPU-freq", "--port", strconv.Itoa(perftestPort), "--size", strconv.Itoa(c.size), "--iters", iterations}
	served := make(chan error, 1)
	go func() {
		_, err := output(ctx, "", command...)
		served <- err
	}()
	for !listening(perftestPort) {
		select {
		case err := <-served:
			return 0, errors.Join(fmt.Errorf("%s, of Debian's package perftest, has not listened", c.program), err)
		case <-time.After(perftestPoll):
		}
	}
	text, err := output(ctx, "", append(command, "127.0.0.1")...)
	if err != nil {
		cancel()
	}
	if err := errors.Join(err, <-served); err != nil {
		return 0, err
	}
	return c.parse(text)
}

// listening looks without connecting, since perftest serves its first caller only.
func listening(port int) bool {
	v4, _ := os.ReadFile("/proc/net/tcp") // no text, no match
	v6, _ := os.ReadFile("/proc/net/tcp6")
	return regexp.MustCompile(fmt.Sprintf(`:%04X 0+:0000 0A `, port)).Match(append(v4, v6...))
}

// parse reads the line under the heading of perftest's table.
func (c comparison) parse(text string) (float64, error) {
	column, factor := 4, 1.0 // t_typical
	if c.isBandwidth() {
		column, factor = 3, float64(1<<20)/1e6 // BW average, whose MB is a MiB
	}
	_, table, _ := strings.Cut(text, "#bytes")
	for line := range strings.Lines(table) {
		if fields := strings.Fields(line); len(fields) > column && fields[0] == strconv.Itoa(c.size) {
			if figure, err := strconv.ParseFloat(fields[column], 64); err == nil && figure > 0 {
				return figure * factor, nil
			}
		}
	}
	return 0, fmt.Errorf("%s gave no figure:\n%s", c.program, text)
}
