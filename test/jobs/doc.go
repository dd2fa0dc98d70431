// Package jobs starts real jobs under each launcher. Its tests run in a network
// namespace of their own, since launchers listen on every interface.
package jobs
