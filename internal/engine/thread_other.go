//go:build !linux

package engine

import "errors"

func setAffinity([]int) error { return errors.New("threads can be pinned on Linux only") }

func yieldThread() {}
