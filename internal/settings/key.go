package settings

import (
	"errors"
	"fmt"
)

const (
	minKeyBytes = 16
	// hidden stands for a secret. It is too short to be taken for a key when
	// it is pasted into the variable.
	hidden = "(hidden)"
)

var sharedKey = kind[string]{
	want:     fmt.Sprintf("at least %d bytes, such as spindle keygen prints", minKeyBytes),
	verbatim: true,
	secret:   true,
	parse:    parseAsIs,
	format: func(key string) string {
		if key == "" {
			return ""
		}
		return hidden
	},
	check: func(key string) (string, error) {
		if len(key) < minKeyBytes {
			return "", errors.New("too short")
		}
		return key, nil
	},
}
