package job

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spindle-go/spindle/group"
)

const (
	rankVariable    = "SPINDLE_JOB_RANK"
	sizeVariable    = "SPINDLE_JOB_SIZE"
	rootVariable    = "SPINDLE_JOB_ROOT"
	idVariable      = "SPINDLE_JOB_ID"
	timeoutVariable = "SPINDLE_JOB_TIMEOUT"
	joinedVariable  = "SPINDLE_JOB_JOINED"
	keyVariable     = "SPINDLE_KEY"
	// indexVariable is what Kubernetes gives each pod of an indexed Job.
	indexVariable = "JOB_COMPLETION_INDEX"
)

func getenv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func parseNumber(what, text string, least, most int) (int, error) {
	n, err := strconv.Atoi(text)
	if text == "" {
		return 0, fmt.Errorf("%s is not set: want %d to %d", what, least, most)
	} else if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s=%.64q: want %d to %d", what, text, least, most)
	}
	return n, nil
}

// place is a rank and the size of its job.
type place struct{ rank, size int }

// parsePlace gets the values of the two names from lookup.
func parsePlace(lookup func(string) string, rankName, sizeName string) (p place, err error) {
	if p.size, err = parseNumber(sizeName, lookup(sizeName), 1, group.MaxSize); err == nil {
		p.rank, err = parseNumber(rankName, lookup(rankName), 0, p.size-1)
	}
	return p, err
}

func (p place) in(job ID) Name { return Name{Job: job, Rank: uint32(p.rank)} }

// timeoutFromEnv returns a negative time for never.
func timeoutFromEnv() (time.Duration, error) {
	text := getenv(timeoutVariable)
	if text == "" {
		return defaultTimeout, nil
	} else if strings.EqualFold(text, "never") {
		return -1, nil
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout < time.Millisecond {
		return 0, fmt.Errorf("%s=%.64q: want a duration of at least 1ms, such as 90s, or never", timeoutVariable, text)
	}
	return timeout, nil
}
