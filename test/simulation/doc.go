// Package simulation runs the real engine and actors, through the public API,
// over the memory plugin wrapped by the fault plugin, on the fake clock of
// testing/synctest. One goroutine draws every setting, call and fault from a
// seed, and a model checks the recorded history against the promises.
//
//	go test ./test/simulation                  # a quick, fixed set of seeds
//	go test ./test/simulation -v -seeds 10000  # or -for 10m; -from N says where to start
//	go test ./test/simulation -v -seed 42      # one seed, with its history
//	go test ./test/simulation -v -mutants      # plants five bugs, and expects each to be caught
//
// A seed fixes what is asked for, but Go's scheduler still orders the goroutines
// within a step, and later steps depend on what came of earlier ones. So replay a
// rare failure with -count, and with -cpu 1 as well as without.
//
// Nothing here reads the library's insides: the model knows only when each call
// began and ended, and what it returned.
package simulation
