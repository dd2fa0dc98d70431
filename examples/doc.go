// Package examples holds small programs that use Spindle. Most run without
// arguments, as in "go run ./examples/pingpong", and end by themselves; the
// comment of each other one says how to start it. Each stands alone, so that it
// can be copied.
package examples
