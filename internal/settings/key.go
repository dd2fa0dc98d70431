package settings

import (
	"errors"
	"fmt"

	"github.com/spindle-go/spindle/internal/secure"
)

// hidden stands for a secret. It is too short to be taken for a key when
// it is pasted into the variable.
const hidden = "(hidden)"

var sharedKey = kind[string]{
	want:     fmt.Sprintf("at least %d bytes, such as spindle keygen prints", secure.MinKeyBytes),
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
		if len(key) < secure.MinKeyBytes {
			return "", errors.New("too short")
		}
		return key, nil
	},
}
