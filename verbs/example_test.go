package verbs_test

import (
	"fmt"
	"strings"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/verbs"
)

// The import adds both plugins. Where there is no card, connections take the next best.
func Example() {
	node := must(spindle.Open(spindle.Config{}))
	defer func() { _ = node.Close() }()

	for _, p := range node.Plugins() {
		if strings.HasPrefix(p.Name, verbs.Plugin().Info().Name) {
			fmt.Println(p.Name) // p.Err says why it cannot be used here
		}
	}
	// Output:
	// verbs
	// verbs-ud
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
