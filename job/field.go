package job

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// The two highest values of each field of a name are set aside, as in Open MPI.
const (
	wildcard = math.MaxUint32 - 1
	invalid  = math.MaxUint32
)

// The ranks and epochs that stand for no one process. Wildcards print as *, and
// invalid values as $.
const (
	AnyRank      uint32 = wildcard
	InvalidRank  uint32 = invalid
	AnyEpoch     uint32 = wildcard
	InvalidEpoch uint32 = invalid
)

var (
	errIDForm   = errors.New("want [family,local], a 32-bit number, * or $")
	errNameForm = errors.New("want [[family,local],rank], [[family,local],rank,epoch] or jobid.rank[.epoch]")
)

// FormatRank returns a rank in decimal, or * or $.
func FormatRank(rank uint32) string { return formatField(rank) }

// FormatEpoch returns an epoch in decimal, or * or $.
func FormatEpoch(epoch uint32) string { return formatField(epoch) }

// ParseRank reads what FormatRank prints. With an error it returns InvalidRank.
func ParseRank(text string) (uint32, error) { return parseField("job: rank", text) }

// ParseEpoch reads what FormatEpoch prints. With an error it returns InvalidEpoch.
func ParseEpoch(text string) (uint32, error) { return parseField("job: epoch", text) }

func formatField(value uint32) string {
	switch value {
	case wildcard:
		return "*"
	case invalid:
		return "$"
	}
	return strconv.FormatUint(uint64(value), 10)
}

func parseField(what, text string) (uint32, error) {
	if value, ok := parseSpecial(text); ok {
		return value, nil
	}
	value, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return invalid, fmt.Errorf("%s %.64q: want a 32-bit number, * or $", what, text)
	}
	return uint32(value), nil
}

// parseSpecial also knows the words that Open MPI's logs have for the two signs.
func parseSpecial(text string) (uint32, bool) {
	switch text {
	case "*", "WILDCARD":
		return wildcard, true
	case "$", "INVALID":
		return invalid, true
	}
	return 0, false
}

func unbracket(text string) (inner string, ok bool) {
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		return text[1 : len(text)-1], true
	}
	return text, false
}

func unmarshal[T any](into *T, text []byte, parse func(string) (T, error)) error {
	value, err := parse(string(text))
	if err == nil {
		*into = value
	}
	return err
}
