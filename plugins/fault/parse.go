package fault

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spindle-go/spindle/internal/size"
)

// Parse reads rules in the form of the file that SPINDLE_FAULTS names. Each
// line is a kind, and then fields of [Rule] as name=value:
//
//	seed 42   # 0 if there is no such line
//	delay     delay=20ms jitter=5ms
//	partition peer="db *" direction=out start=2s duration=500ms every=10s
//	cut       after=64KiB probability=0.5 times=3
//
// Case matters only in a peer's name. An error names the line.
func Parse(text string) (rules []Rule, seed uint64, err error) {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil, 0, errors.New("not UTF-8 text: save it as UTF-8")
	}
	var p parser
	for i, line := range lineEnd.Split(strings.TrimPrefix(text, "\ufeff"), -1) {
		if err := p.line(line); err != nil {
			return nil, 0, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return p.rules, p.seed, nil
}

const space = `\s\p{Zs}`

var (
	lineEnd = regexp.MustCompile(`\r\n|\r|\n`)
	// A comment, or a word with or without a value. A value is quoted or has no
	// space, and may have a "#" inside, as a peer's name may.
	token = regexp.MustCompile(`^(?:#.*|([^=#` + space + `]+)(?:[` + space + `]*(=)[` + space + `]*("[^"]*"|'[^']*'|[^#` + space + `][^` + space + `]*)?)?)`)
)

type field struct {
	name, value string
	assigned    bool
}

func split(line string) (fields []field, err error) {
	for line = strings.TrimSpace(line); line != ""; {
		m := token.FindStringSubmatch(line)
		if m == nil {
			return nil, fmt.Errorf("%q: want name=value", line)
		}
		if m[1] != "" {
			fields = append(fields, field{name: strings.ToLower(m[1]), value: m[3], assigned: m[2] != ""})
		}
		line = strings.TrimSpace(line[len(m[0]):])
	}
	return fields, nil
}

type parser struct {
	rules  []Rule
	seed   uint64
	seeded bool
}

func (p *parser) line(line string) error {
	fields, err := split(line)
	if err != nil || len(fields) == 0 {
		return err
	}
	first := fields[0]
	if first.name == "seed" {
		return p.seedLine(fields)
	}
	r := Rule{Kind: Kind(slices.Index(kindNames, first.name) + 1)}
	if r.Kind == 0 {
		return fmt.Errorf("unknown kind %q: want seed, %s", first.name, strings.Join(kindNames, ", "))
	}
	// "delay=5ms" is both the kind and its field.
	if !first.assigned {
		fields = fields[1:]
	}
	for i, f := range fields {
		if !f.assigned {
			return fmt.Errorf("%q: want name=value, with no space in the value", f.name)
		}
		if slices.ContainsFunc(fields[:i], func(g field) bool { return g.name == f.name }) {
			return fmt.Errorf("%q is given twice", f.name)
		}
		if err := r.set(f.name, f.value); err != nil {
			return fmt.Errorf("%q: %w", f.name+"="+f.value, err)
		}
	}
	if p.rules = append(p.rules, r); len(p.rules) > MaxRules {
		return fmt.Errorf("more than %d rules", MaxRules)
	}
	return r.Validate()
}

func (p *parser) seedLine(fields []field) (err error) {
	var number string
	switch {
	case p.seeded:
		return errors.New("a second seed")
	case len(fields) == 1:
		number = fields[0].value
	case len(fields) == 2 && !fields[0].assigned && !fields[1].assigned:
		number = fields[1].name
	}
	if p.seed, err = strconv.ParseUint(number, 10, 64); err != nil {
		return errors.New("want one whole number, as in: seed 42")
	}
	p.seeded = true
	return nil
}

// unquote refuses a bare value that would make a pattern which matches nobody.
func unquote(value string) (string, error) {
	switch n := len(value); {
	case n >= 2 && value[0] == value[n-1] && (value[0] == '"' || value[0] == '\''):
		value = value[1 : n-1]
	case strings.ContainsAny(value, `"'“”‘’`):
		return "", errors.New("want plain quotes, one at each end")
	case strings.Contains(value, "="):
		return "", errors.New(`no value, or one with "=" that needs quotes`)
	case strings.ContainsAny(value, ",;"):
		return "", errors.New("want no commas or semicolons outside quotes: one peer pattern a line, spaces between fields, and a decimal point")
	}
	if value == "" {
		return "", errors.New("no value")
	}
	return value, nil
}

func (r *Rule) set(name, value string) (err error) {
	if value, err = unquote(value); err != nil {
		return err
	}
	lower := strings.ToLower(value)
	switch name {
	case "peer":
		r.Peer = value
	case "plugin":
		r.Plugin = lower
	case "direction":
		i := slices.Index([]string{Both: "both", Out: "out", In: "in"}, lower)
		if i < 0 {
			return errors.New("want out, in or both")
		}
		r.Direction = Direction(i)
	case "delay":
		r.Delay, err = parseTime(lower)
	case "jitter":
		r.Jitter, err = parseTime(lower)
	case "rate":
		if strings.Contains(value, "b") {
			return errors.New("a rate is in bytes, not bits: write it as 10MiB/s")
		}
		r.Rate, err = parseSize(strings.TrimSuffix(lower, "/s"))
	case "after":
		r.After, err = parseSize(lower)
	case "start":
		r.Start, err = parseTime(lower)
	case "duration":
		r.Duration, err = parseTime(lower)
		err = notZero(r.Duration, err)
	case "every":
		r.Every, err = parseTime(lower)
		err = notZero(r.Every, err)
	case "probability":
		r.Probability, err = parseChance(lower)
		err = notZero(r.Probability, err)
	case "times":
		if r.Times, err = strconv.ParseInt(lower, 10, 64); err != nil {
			return errors.New("want a whole number")
		}
		err = notZero(r.Times, nil)
	default:
		return errors.New("unknown field: want peer, plugin, direction, delay, jitter, rate, after, start, duration, every, probability or times")
	}
	return err
}

// notZero is for fields whose zero in a Rule is the opposite of what a written
// zero says.
func notZero[T time.Duration | float64 | int64](value T, err error) error {
	if err == nil && value == 0 {
		return errors.New("want more than 0: leave out the field, or the line")
	}
	return err
}

func parseTime(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		return 0, errors.New("want a time with its unit, such as 500ms or 1.5s")
	}
	return d, nil
}

func parseSize(text string) (int64, error) {
	n, err := size.Parse(text)
	return int64(n), err
}

func parseChance(text string) (float64, error) {
	number, percent := strings.CutSuffix(text, "%")
	p, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return 0, errors.New("want a number such as 0.25 or 25%")
	}
	if percent {
		p /= 100
	}
	return p, nil
}
