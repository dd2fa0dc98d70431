package main

import (
	"debug/elf"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const (
	busybox = "/bin/busybox"
	qemu    = "/usr/bin/qemu-system-x86_64"
)

// need is a file that the host must have, and the Debian package that brings it.
type need struct {
	pkg, pattern string
}

var guestNeeds = []need{
	{"qemu-system-x86", qemu},
	{"busybox-static", busybox},
	{"iproute2", "/usr/bin/rdma"},
	{"libibverbs1", "/usr/lib/*/libibverbs.so.1"},
	{"ibverbs-providers", "/usr/lib/*/libibverbs/librxe-*.so"},
}

func checkHost(withPerftest bool) error {
	if apt, _ := filepath.Glob("/usr/bin/apt-get"); apt == nil || runtime.GOARCH != "amd64" {
		return errors.New("a guest needs a host with Debian on amd64, whose kernel package and /usr it uses")
	}
	if withPerftest {
		return checkNeeds(append(guestNeeds, need{"perftest", "/usr/bin/ib_write_lat"})...)
	}
	return checkNeeds(guestNeeds...)
}

// checkNeeds names all the missing packages at once.
func checkNeeds(needs ...need) error {
	var missing []string
	for _, n := range needs {
		if found, _ := filepath.Glob(n.pattern); found == nil || n.pattern == busybox && !static(busybox) {
			missing = append(missing, n.pkg)
		}
	}
	if missing != nil {
		return fmt.Errorf("missing Debian packages: apt-get install %s", strings.Join(missing, " "))
	}
	return nil
}

// static reports whether a program runs before any library is mounted.
func static(program string) bool {
	file, err := elf.Open(program)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // only read
	return !slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}
