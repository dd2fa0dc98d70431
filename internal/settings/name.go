package settings

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxName is what the handshake can carry.
const maxName = 255

var nodeName = kind[string]{
	want:     fmt.Sprintf("printable UTF-8, at most %d bytes", maxName),
	verbatim: true,
	parse:    parseAsIs,
	format:   asIs,
	check: func(name string) (string, error) {
		switch {
		case len(name) > maxName:
			return "", errors.New("too long")
		case !utf8.ValidString(name), strings.ContainsFunc(name, unprintable):
			return "", errInvalid
		}
		return name, nil
	},
}

func unprintable(r rune) bool { return !unicode.IsPrint(r) }

func defaultName() string {
	program := "spindle"
	if len(os.Args) > 0 && os.Args[0] != "" {
		program = filepath.Base(os.Args[0])
	}
	host, err := os.Hostname()
	if err != nil {
		host = "unknown"
	}
	return composeName(program, host, os.Getpid())
}

// composeName returns a valid name whatever the program and the host are called.
func composeName(program, host string, pid int) string {
	const maxPart = (maxName - len("@:") - len("9223372036854775807")) / 2
	clean := func(part string) string {
		part = strings.Map(func(r rune) rune {
			if unprintable(r) {
				return '_'
			}
			return r
		}, part)
		return strings.ToValidUTF8(part[:min(len(part), maxPart)], "")
	}
	return fmt.Sprintf("%s@%s:%d", clean(program), clean(host), pid)
}
