package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	insideVariable = "PEERS_INSIDE_NAMESPACE"
	// cleanUpGrace is how long an interrupted run has to stop its workers.
	cleanUpGrace = 20 * time.Second
)

// Isolate runs this program again in a new network namespace, and returns its
// exit status. The new process must call Enter. If the error is
// ErrNoIsolation, nothing has been run.
func Isolate(ctx context.Context) (status int, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	// The parent-death signal is tied to the forking thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	for _, attr := range []*syscall.SysProcAttr{{Cloneflags: unix.CLONE_NEWNET}, unprivileged()} {
		attr.Pdeathsig = syscall.SIGTERM
		cmd := exec.CommandContext(ctx, self, os.Args[1:]...)
		cmd.Env = append(os.Environ(), insideVariable+"=1")
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		cmd.SysProcAttr = attr
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
		cmd.WaitDelay = cleanUpGrace
		if err = cmd.Start(); err != nil {
			continue
		}
		err = cmd.Wait()
		switch status = cmd.ProcessState.ExitCode(); {
		case status < 0:
			return 0, err
		case status != ExitNoIsolation:
			return status, nil
		}
		err = errors.New("its loopback interface cannot be brought up")
	}
	return 0, fmt.Errorf("%w: %w", ErrNoIsolation, err)
}

// unprivileged keeps the user's ids, and carries across exec the one capability that Enter needs.
func unprivileged() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN},
	}
}

// Enter reports whether Isolate started this process, and if so brings loopback up.
func Enter() (inside bool, err error) {
	if os.Getenv(insideVariable) == "" {
		return false, nil
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return true, err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			return true, fmt.Errorf("%s is set, but this network is not new: %q is up", insideVariable, i.Name)
		}
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return true, os.NewSyscallError("socket", err)
	}
	request, err := unix.NewIfreq("lo")
	if err == nil {
		request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK)
		err = os.NewSyscallError("bring lo up", unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request))
	}
	return true, errors.Join(err, unix.Close(fd))
}
