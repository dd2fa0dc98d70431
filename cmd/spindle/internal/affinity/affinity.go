// Package affinity pins whole processes to a CPU, on Linux.
//
// A program is pinned before it starts, as by taskset, so that every thread
// inherits the CPU and the Go runtime sizes itself for it.
package affinity

// MaxCPU is the highest CPU number that can be asked for.
const MaxCPU = 1023
