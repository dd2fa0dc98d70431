package settings

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spindle-go/spindle/internal/address"
)

var networkList = kind[[]string]{
	want:   "networks or interfaces, such as 10.1.0.0/16, 10.1.0.0 or eth1",
	parse:  func(text string) ([]string, error) { return splitList(text), nil },
	format: func(list []string) string { return strings.Join(list, ",") },
	check: func(list []string) ([]string, error) {
		for _, network := range list {
			if !address.IsNetwork(network) {
				return nil, fmt.Errorf("bad network %.100q", network)
			}
		}
		return slices.Clone(list), nil
	},
}

var advertised = kind[string]{
	want:  "host or host:port, such as 192.0.2.7 or [2001:db8::7]:7000",
	parse: parseAsIs, format: asIs,
	check: func(text string) (string, error) {
		if _, _, ok := address.SplitAdvertised(text); !ok {
			return "", errInvalid
		}
		return text, nil
	},
}

var permissions = kind[os.FileMode]{
	want: "octal permissions from 0001 to 0777, such as 0660",
	parse: func(text string) (os.FileMode, error) {
		mode, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(text), "0o"), 8, 32)
		if err != nil {
			return 0, errInvalid
		}
		return os.FileMode(mode), nil
	},
	format: func(mode os.FileMode) string {
		if mode == 0 {
			return ""
		}
		return fmt.Sprintf("%04o", uint32(mode))
	},
	check: func(mode os.FileMode) (os.FileMode, error) {
		if mode == 0 || mode&^os.ModePerm != 0 {
			return 0, errInvalid
		}
		return mode, nil
	},
}

// groupName is looked up only by a listener that needs it.
var groupName = kind[string]{
	want:  "a group's name or number",
	parse: parseAsIs, format: asIs,
	check: func(name string) (string, error) {
		if !utf8.ValidString(name) || strings.ContainsFunc(name, unprintable) {
			return "", errInvalid
		}
		return name, nil
	},
}
