package settings

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/rs/zerolog"

	"github.com/spindle-go/spindle/internal/size"
)

// between checks that a value lies from lo to hi.
func between[T ~int | ~int64](lo, hi T) func(T) (T, error) {
	return func(value T) (T, error) {
		switch {
		case value < lo:
			return value, errors.New("too small")
		case value > hi:
			return value, errors.New("too large")
		}
		return value, nil
	}
}

func integer(lo, hi int) kind[int] {
	want := "a whole number"
	if lo > math.MinInt {
		want += fmt.Sprintf(" from %d to %d", lo, hi)
	}
	return kind[int]{
		want: want, format: strconv.Itoa, check: between(lo, hi),
		parse: func(text string) (int, error) {
			n, err := strconv.Atoi(text)
			switch {
			case errors.Is(err, strconv.ErrRange):
				return 0, strconv.ErrRange
			case err != nil:
				return 0, errInvalid
			}
			return n, nil
		},
	}
}

func byteCount(lo, hi int) kind[int] {
	return kind[int]{
		want:  size.Format(lo) + " to " + size.Format(hi),
		parse: size.Parse, format: size.Format, check: between(lo, hi),
	}
}

// The least timeout catches a Config that forgot the unit, and so gave nanoseconds.
var timeout = kind[time.Duration]{
	want:  "a duration such as 500ms or 1m30s, at least 1ms",
	parse: parseDuration, format: time.Duration.String, check: between(time.Millisecond, math.MaxInt64),
}

var (
	timeoutOrNever = timeoutOr("never", -1)
	timeoutOrOff   = timeoutOr("off", 0)
)

// timeoutOr is the kind of a timeout that word, or a negative duration, turns
// off. Its value is then none.
func timeoutOr(word string, none time.Duration) kind[time.Duration] {
	return kind[time.Duration]{
		want: timeout.want + ", or " + word,
		parse: func(text string) (time.Duration, error) {
			if strings.EqualFold(text, word) {
				return -1, nil
			}
			return timeout.parse(text)
		},
		format: func(d time.Duration) string {
			if d <= 0 {
				return word
			}
			return timeout.format(d)
		},
		check: func(d time.Duration) (time.Duration, error) {
			if d < 0 {
				return none, nil
			}
			return timeout.check(d)
		},
	}
}

func parseDuration(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(text + "s"); err == nil && strings.Trim(text, "+-.0123456789") == "" {
		if d <= 0 {
			return 0, errInvalid
		}
		return 0, fmt.Errorf("no unit (%ss or %sms?)", text, text)
	}
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil {
		return 0, errInvalid
	}
	return d, nil
}

// word is one spelling of one value of an enumeration.
type word[T ~int | ~int8 | ~bool] struct {
	text  string
	value T
}

// oneOf is the kind of an enumeration. The first word for a value is its name.
func oneOf[T ~int | ~int8 | ~bool](words []word[T]) kind[T] {
	names := make(map[T]string)
	var listed []string
	for _, w := range words {
		if names[w.value] == "" {
			names[w.value] = w.text
			listed = append(listed, w.text)
		}
	}
	last := len(listed) - 1
	return kind[T]{
		want: strings.Join(listed[:last], ", ") + " or " + listed[last],
		parse: func(text string) (T, error) {
			i := slices.IndexFunc(words, func(w word[T]) bool { return strings.EqualFold(w.text, text) })
			if i < 0 {
				return *new(T), errInvalid
			}
			return words[i].value, nil
		},
		format: func(value T) string {
			if name, ok := names[value]; ok {
				return name
			}
			return fmt.Sprintf("%#v", value)
		},
		check: func(value T) (T, error) {
			if names[value] == "" {
				return value, errInvalid
			}
			return value, nil
		},
	}
}

var pollModes = oneOf([]word[Poll]{{"adaptive", PollAdaptive}, {"spin", PollSpin}, {"sleep", PollSleep}})

var onOrOff = oneOf([]word[bool]{{"on", true}, {"1", true}, {"true", true}, {"off", false}, {"0", false}, {"false", false}})

var filePath = kind[string]{want: "a path without control characters", parse: parseAsIs, format: asIs, check: groupName.check}

var logLevels = oneOf([]word[zerolog.Level]{
	{"trace", zerolog.TraceLevel},
	{"debug", zerolog.DebugLevel},
	{"info", zerolog.InfoLevel},
	{"warn", zerolog.WarnLevel}, {"warning", zerolog.WarnLevel},
	{"error", zerolog.ErrorLevel},
	{"off", zerolog.Disabled}, {"disabled", zerolog.Disabled}, {"none", zerolog.Disabled},
})

// splitList splits at commas and white space.
func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// asIs parses and formats a kind whose values are text.
func asIs(text string) string { return text }

func parseAsIs(text string) (string, error) { return text, nil }
