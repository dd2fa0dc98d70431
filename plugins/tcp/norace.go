//go:build !race

package tcp

func publish() {}
func observe() {}
