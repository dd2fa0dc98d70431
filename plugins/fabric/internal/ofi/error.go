package ofi

import (
	"fmt"
	"syscall"
)

// Error is one of libfabric's numbers, which below 256 are Linux's.
type Error int

// ErrAgain says that a call may succeed after some progress, and ErrKeyTaken that
// a region has the key already.
const (
	ErrAgain    Error = 11
	ErrKeyTaken Error = 266

	errNoSystem  Error = 38
	errNoData    Error = 61
	errOther     Error = 256
	errAvailable Error = 259
	errTruncated Error = 265
)

func (e Error) Error() string {
	switch {
	case e < errOther:
		return syscall.Errno(e).Error()
	case e == errTruncated:
		return "a packet is longer than its buffer"
	}
	return fmt.Sprintf("error %d of fi_errno(3)", int(e))
}

// failure makes an error of a result that is negative. ErrAgain stays bare, since
// the hot path meets it.
func failure(call string, result int) error {
	switch {
	case result >= 0:
		return nil
	case Error(-result) == ErrAgain:
		return ErrAgain
	}
	return fmt.Errorf("%s: %w", call, Error(-result))
}
