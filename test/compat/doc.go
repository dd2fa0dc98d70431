// Package compat holds today's code to what earlier releases have written and exported.
//
// Each folder of testdata was recorded by one release, and never changes: a connection from
// its handshake to its close, a frame of every kind, a trace, a profile and a snapshot.
// testdata/api.txt lists the exported API. CONTRIBUTING.md says when to write each.
package compat
