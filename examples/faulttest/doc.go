// Package faulttest shows a test that injects faults into real TCP links:
// "go test -v ./examples/faulttest".
package faulttest
