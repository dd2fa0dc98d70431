// Package security holds the tests of docs/security.md. They use the public API,
// and sockets of their own on loopback.
package security
