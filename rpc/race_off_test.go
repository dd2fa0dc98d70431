//go:build !race

package rpc

const poolLosses = 0.0
