//go:build !linux

package shared

import (
	"errors"
	"os"
)

// Available says why n more bytes cannot be had, where that can be known.
func Available(int) error { return nil }

func (*Block) create(int, bool) error             { return errors.ErrUnsupported }
func mapFile(*os.File, int, bool) ([]byte, error) { return nil, errors.ErrUnsupported }
func rejoinHeap([]byte) error                     { return errors.ErrUnsupported }
func clearOver([]byte) error                      { return errors.ErrUnsupported }
func copyOver([]byte, *os.File) error             { return errors.ErrUnsupported }
func unmap([]byte)                                {}
func heapName() *byte                             { return nil }
