// Package sidecar is a key-value store that runs beside an application and answers
// its calls through shared memory. kv has the methods, kvserver serves them,
// kvclient calls them, and pod.yaml puts both in a Kubernetes pod.
//
//	go run ./examples/sidecar/kvserver -listen unix:/tmp/kv.sock &
//	go run ./examples/sidecar/kvclient -dial unix:/tmp/kv.sock put colour teal
//	go run ./examples/sidecar/kvclient -dial unix:/tmp/kv.sock get colour
package sidecar
