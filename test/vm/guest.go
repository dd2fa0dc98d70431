package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// emulatedCPU lacks what costs more to emulate than it saves: string copies
	// that go byte by byte, a fifth level of page tables, and checks on access.
	emulatedCPU = "max,erms=off,fsrm=off,la57=off,smap=off,smep=off,pku=off,pks=off"
	// kernelFlags end qemu on a panic, and keep the cheap clock on a busy host.
	// With norandmaps every process has its libraries at the same addresses, so
	// qemu translates their code once.
	kernelFlags = "console=ttyS0 loglevel=3 panic=-1 no_timer_check tsc=reliable " +
		"norandmaps mitigations=off init_on_alloc=0 cryptomgr.notests"
)

var errNoVerdict = errors.New("the guest ended without a verdict")

// inGuest boots a guest that runs the job, and copies its console to out.
func (j *job) inGuest(ctx context.Context, out io.Writer) error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	cache = filepath.Join(cache, "spindle-vm")
	lock, err := lockCache(ctx, cache)
	if err != nil {
		return err
	}
	defer lock.Close()
	kernel, err := kernel(ctx, cache)
	if err != nil {
		return err
	}
	if err := writeFile(filepath.Join(j.stage, "job"), []byte(j.script.String())); err != nil {
		return err
	}
	initramfs, verdict, err := j.initramfs(ctx, kernel)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeoutCause(ctx, j.limit, fmt.Errorf("the guest has passed its limit of %v: -limit sets it", j.limit))
	defer cancel()
	cmd := exec.CommandContext(ctx, qemu, j.machine(filepath.Join(kernel, "vmlinuz"), initramfs)...)
	cmd.Stderr = os.Stderr
	console, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	runtime.LockOSThread() // qemu dies with the thread that starts it
	defer runtime.UnlockOSThread()
	dieWithUs(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	err = relay(out, console, verdict)
	if errors.Is(err, errNoVerdict) && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	cancel()
	_ = cmd.Wait() // qemu's status says nothing of the job
	return err
}

// machine returns qemu's arguments.
func (j *job) machine(kernel, initramfs string) []string {
	accelerator, cpu := "tcg,thread=multi", emulatedCPU
	if kvmUsable() {
		accelerator, cpu = "kvm", "host"
	}
	args := []string{
		"-accel", accelerator, "-cpu", cpu, "-smp", "2", "-m", "4G",
		"-nodefaults", "-no-user-config", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot",
		"-kernel", kernel, "-initrd", initramfs,
		"-append", kernelFlags,
	}
	shares := map[string]string{"usr": "/usr", "alternatives": "/etc/alternatives", "checkout": j.checkout, "stage": j.stage}
	if j.share != "" {
		shares["extra"] = j.share
	}
	for tag, path := range shares {
		args = append(args,
			"-fsdev", fmt.Sprintf("local,id=%s,path=%s,security_model=none,readonly=on,multidevs=remap", tag, strings.ReplaceAll(path, ",", ",,")),
			"-device", fmt.Sprintf("virtio-9p-pci,fsdev=%s,mount_tag=%[1]s", tag))
	}
	return args
}

// kvmUsable also asks the processor, since a container may have the device
// without the instructions behind it.
func kvmUsable() bool {
	cpus, _ := os.ReadFile("/proc/cpuinfo") // no text, no match
	return regexp.MustCompile(`\b(vmx|svm)\b`).Match(cpus) && unix.Access("/dev/kvm", unix.R_OK|unix.W_OK) == nil
}

// relay copies the console up to the verdict, which it returns.
func relay(out io.Writer, console io.Reader, verdict string) error {
	lines := bufio.NewReader(console)
	for {
		line, err := lines.ReadString('\n')
		text, status, found := strings.Cut(line, verdict)
		if _, err := io.WriteString(out, text); err != nil {
			return err
		}
		switch status = strings.TrimSpace(status); {
		case err != nil:
			return errNoVerdict
		case found && status == "0":
			return nil
		case found:
			return fmt.Errorf("failed in the guest, with exit status %s", status)
		}
	}
}

// lockCache waits until no other guest of this user runs. Closing the file unlocks.
func lockCache(ctx context.Context, cache string) (*os.File, error) {
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(cache, "lock"))
	if err != nil {
		return nil, err
	}
	// Waiting in the kernel is fair to those who came first, but cannot be interrupted.
	locked := make(chan error, 1)
	go func() { locked <- unix.Flock(int(file.Fd()), unix.LOCK_EX) }()
	for notice := time.After(time.Second); ; {
		select {
		case err := <-locked:
			return file, err
		case <-notice:
			fmt.Fprintln(os.Stderr, "vm: waiting for another guest to end")
		case <-ctx.Done():
			go func() {
				<-locked
				file.Close()
			}()
			return nil, context.Cause(ctx)
		}
	}
}
