package job

import "golang.org/x/sys/unix"

func cpuModel() string {
	model, _ := unix.Sysctl("machdep.cpu.brand_string") // empty is unknown
	return model
}
