package settings

import (
	"errors"
	"fmt"
	"strings"
)

// row is a setting of whatever type.
type row interface {
	// resolve stores the setting's value in its place, and describes it.
	resolve(environment) (Entry, error)
}

// setting defines one setting of type T.
type setting[T any] struct {
	variable, field, help string
	alias                 string // a variable that counts if ours is unset
	kind                  kind[T]
	fallback              T
	rule                  string // see Entry.Rule
	given                 *T     // from the Config, or nil
	givenText             string // instead of given, for a field that holds text to parse
	into                  *T
}

// kind is a type of value with its bounds.
type kind[T any] struct {
	want   string
	parse  func(string) (T, error)
	format func(T) string
	// check returns the value in its normal form, in memory of its own.
	check func(T) (T, error)
	// verbatim keeps a trailing comma, which is otherwise taken for a slip.
	verbatim bool
	// secret keeps a bad value out of its error.
	secret bool
}

// errInvalid is the reason when a kind's want says it all.
var errInvalid = errors.New("invalid value")

func (s setting[T]) resolve(env environment) (Entry, error) {
	value, source, err := s.choose(env)
	*s.into = value
	return Entry{
		Variable: s.variable, Field: s.field, Help: s.help,
		Value: s.kind.format(value), Default: s.kind.format(s.fallback),
		Rule: s.rule, Want: s.kind.want, Source: source,
	}, err
}

func (s setting[T]) choose(env environment) (T, Source, error) {
	if s.given != nil {
		value, err := s.kind.check(*s.given)
		return value, FromConfig, s.complain("Config."+s.field, s.kind.format(*s.given), err)
	}
	if text := s.kind.tidy(s.givenText); text != "" {
		value, err := s.kind.read(text)
		return value, FromConfig, s.complain("Config."+s.field, text, err)
	}
	for _, variable := range []string{s.variable, s.alias} {
		if text := s.kind.tidy(env[variable]); text != "" {
			value, err := s.kind.read(text)
			return value, FromEnvironment, s.complain(variable, text, err)
		}
	}
	return s.fallback, FromDefault, nil
}

func (s setting[T]) complain(where, text string, reason error) error {
	switch {
	case reason == nil:
		return nil
	case s.kind.secret:
		return fmt.Errorf("%s=%s: %w: want %s", where, hidden, reason, s.kind.want)
	case errors.Is(reason, errInvalid):
		return fmt.Errorf("%s=%.300q: want %s", where, text, s.kind.want)
	default:
		return fmt.Errorf("%s=%.300q: %w: want %s", where, text, reason, s.kind.want)
	}
}

// tidy drops what editors and shell loops leave around a value.
func (k kind[T]) tidy(text string) string {
	text = strings.TrimSpace(text)
	if k.verbatim {
		return text
	}
	return strings.TrimRight(text, ", \t")
}

func (k kind[T]) read(text string) (T, error) {
	value, err := k.parse(text)
	if err != nil {
		return value, err
	}
	return k.check(value)
}

func nonZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func nonEmpty[T any](list []T) *[]T {
	if len(list) == 0 {
		return nil
	}
	return &list
}

func lookup(m map[string]int, key string) *int {
	if value, ok := m[key]; ok {
		return &value
	}
	return nil
}
