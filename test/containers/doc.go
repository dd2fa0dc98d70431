// Package containers tests listeners and addresses between real Linux
// namespaces, users and limits.
//
// Each test makes the namespaces that it needs, and nothing listens beyond
// loopback outside one of them. A test that cannot have them skips with the
// reason, unless the variable CI is set.
package containers
