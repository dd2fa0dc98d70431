package fabric_test

import (
	"fmt"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins/fabric"
)

// The import adds the plugin. On a host without the library, connections take the next in the list.
func Example() {
	node, err := spindle.Open(spindle.Config{Plugins: []string{fabric.Plugin().Info().Name, "tcp"}})
	if err != nil {
		panic(err)
	}
	defer func() { _ = node.Close() }()

	best := node.Plugins()[0] // best.Err says why it cannot be used here
	fmt.Println(best.Name, best.Allowed)
	// Output: fabric true
}
