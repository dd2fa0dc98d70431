// Package synctest shows a test that runs whole nodes on a fake clock, over the
// in-memory plugin: "go test -v ./examples/synctest".
package synctest
