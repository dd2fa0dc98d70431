// Package examples holds small programs that use Spindle. Each runs without
// arguments, as in "go run ./examples/pingpong", and ends by itself.
package examples
