package pubsub

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxTopicBytes = 255
	maxPatterns   = 4096
	// Patterns with a wildcard are tried one by one, so they have a lower limit.
	maxWildcards = 256
)

// checkWords reports whether a well-formed pattern has a wildcard. Its errors wrap bad.
func checkWords(pattern string, bad error) (wild bool, err error) {
	if len(pattern) > maxTopicBytes {
		return false, fmt.Errorf("%w: %d bytes, and the limit is %d", bad, len(pattern), maxTopicBytes)
	}
	if !utf8.ValidString(pattern) || strings.ContainsFunc(pattern, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		return false, fmt.Errorf("%w %q: it must be UTF-8 without spaces or control characters", bad, pattern)
	}
	for rest, more := pattern, true; more; {
		var word string
		switch word, rest, more = strings.Cut(rest, "."); {
		case word == "":
			return false, fmt.Errorf("%w %q: a word is empty", bad, pattern)
		case word == "*", word == ">" && !more:
			wild = true
		case strings.ContainsAny(word, "*>"):
			return false, fmt.Errorf("%w %q: * must be a whole word, and > the whole last word", bad, pattern)
		}
	}
	return wild, nil
}

func checkTopic(topic string) error {
	wild, err := checkWords(topic, ErrTopic)
	if wild {
		return fmt.Errorf("%w %q: wildcards are for subscribers", ErrTopic, topic)
	}
	return err
}

// matches takes a pattern and a topic that are well formed.
func matches(pattern, topic string) bool {
	for pattern != "" && topic != "" {
		var want, word string
		want, pattern, _ = strings.Cut(pattern, ".")
		word, topic, _ = strings.Cut(topic, ".")
		if want == ">" {
			return true
		}
		if want != word && want != "*" {
			return false
		}
	}
	return pattern == topic
}

// filter is a set of patterns. The zero filter matches nothing.
type filter struct {
	patterns  map[string]bool
	wildcards []string
}

func newFilter(patterns []string) (filter, error) {
	f := filter{patterns: map[string]bool{}}
	for _, pattern := range patterns {
		wild, err := checkWords(pattern, errPattern)
		if err != nil {
			return filter{}, err
		}
		if wild && !f.patterns[pattern] {
			f.wildcards = append(f.wildcards, pattern)
		}
		if f.patterns[pattern] = true; len(f.patterns) > maxPatterns || len(f.wildcards) > maxWildcards {
			return filter{}, fmt.Errorf("%w: a subscriber may have %d patterns, %d of them with wildcards", errPattern, maxPatterns, maxWildcards)
		}
	}
	return f, nil
}

func (f filter) matches(topic string) bool {
	if f.patterns[topic] {
		return true
	}
	for _, pattern := range f.wildcards {
		if matches(pattern, topic) {
			return true
		}
	}
	return false
}
