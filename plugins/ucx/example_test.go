package ucx_test

import (
	"fmt"
	"log"

	"github.com/spindle-go/spindle"
	_ "github.com/spindle-go/spindle/plugins/ucx"
)

// This node prefers UCX, and uses TCP where the library is missing.
func Example() {
	node, err := spindle.Open(spindle.Config{Plugins: []string{"ucx", "tcp"}, LogLevel: "off"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("first choice:", node.Plugins()[0].Name)
	if err := node.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: first choice: ucx
}
