// Package faults holds Spindle to its promises under real faults: processes that
// are killed or stopped, sockets that are cut, and packets that are dropped. It
// also measures idle connections, and soaks a node to show that nothing grows.
//
// Every test checks that its fault happened, and logs its counts (use -v). The
// counts are for each plugin, and small by default:
//
//	go test ./test/faults -v -run Kill -kills 500
//	go test ./test/faults -v -run Stop -stops 10
//	go test ./test/faults -v -run Cuts -cuts 1000
//	go test ./test/faults -v -run Idle -conns 2000
//	go test ./test/faults -v -run Soak -soak 20m -timeout 30m
//
// -seed chooses the sizes of messages and the moments of faults; the scheduler
// still has its say. Partitions and packet loss need Linux, root, ip and nft.
// Without them they are skipped, or fail if the variable CI is set.
package faults
