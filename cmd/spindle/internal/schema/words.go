package schema

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// scanner splits a file into words as a shell would, but expands nothing.
type scanner struct {
	lines []string
	line  int // the number of the last one read
}

func newScanner(text string) *scanner {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	return &scanner{lines: strings.Split(strings.TrimSuffix(text, "\n"), "\n")}
}

func (s *scanner) more() bool { return s.line < len(s.lines) }

// entry reads a line, and those that a backslash at the end adds to it.
func (s *scanner) entry() ([]string, error) {
	var words []string
	for s.more() {
		// Files that were joined have a byte-order mark in the middle.
		line := strings.TrimLeft(s.lines[s.line], "\ufeff")
		s.line++
		more, goesOn, err := split(line)
		if words = append(words, more...); err != nil || !goesOn {
			return words, err
		}
	}
	return nil, errors.New("the last line ends with a backslash")
}

func split(line string) (words []string, goesOn bool, err error) {
	if strings.ContainsRune(line, 0) {
		return nil, false, errNotUTF8
	}
	for {
		line = strings.TrimLeftFunc(line, unicode.IsSpace)
		if line == "" || line[0] == '#' {
			return words, false, nil
		}
		if continues(line) {
			return words, true, nil
		}
		var word string
		if word, line, err = cutWord(line); err != nil {
			return nil, false, err
		}
		words = append(words, word)
	}
}

var errNotUTF8 = errors.New("this is not UTF-8 text: save the file as UTF-8")

func continues(rest string) bool { return strings.TrimRightFunc(rest, unicode.IsSpace) == `\` }

func cutWord(line string) (word, rest string, err error) {
	var b strings.Builder
	var quote rune
	escaped := false
	for i, r := range line {
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(line[i:], "\ufffd"):
			return "", "", errNotUTF8
		case escaped:
			if quote == '"' && !strings.ContainsRune("\"\\$`", r) {
				b.WriteByte('\\')
			}
			b.WriteRune(r)
			escaped = false
		case quote == 0 && (unicode.IsSpace(r) || r == '\\' && continues(line[i:])):
			return b.String(), line[i:], nil
		case r == '\\' && quote != '\'':
			escaped = true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote = r
		case quote == 0 && strings.ContainsRune("“”‘’", r):
			return "", "", fmt.Errorf("%c does not quote: write \" or ', or put it between those", r)
		default:
			b.WriteRune(r)
		}
	}
	if quote != 0 {
		return "", "", fmt.Errorf("a %c is not closed on its line", quote)
	}
	return b.String(), "", nil
}
