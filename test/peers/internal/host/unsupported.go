//go:build !linux

package host

import (
	"context"
	"errors"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var errLinuxOnly = errors.New("this benchmark needs Linux")

// CPUs fails.
func CPUs() ([]int, error) { return nil, errLinuxOnly }

// OnCPUs fails.
func OnCPUs([]int, func() error) error { return errLinuxOnly }

// Nap sleeps.
func Nap(d time.Duration) { time.Sleep(d) }

// Describe names the platform.
func Describe() (processor, kernel string) { return runtime.GOARCH, runtime.GOOS }

// Isolate fails.
func Isolate(context.Context) (int, error) { return 0, errLinuxOnly }

// Enter reports false.
func Enter() (bool, error) { return false, nil }

// SendNow fails.
func SendNow(int, []byte) (int, unix.Errno) { return 0, unix.ENOSYS }

// RecvNow fails.
func RecvNow(int, []byte) (int, unix.Errno) { return 0, unix.ENOSYS }

func childAttr() *syscall.SysProcAttr { return nil }
