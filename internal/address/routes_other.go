//go:build !linux

package address

// defaultRoutes knows of none: only Linux's routing table is read.
func defaultRoutes() []route { return nil }
