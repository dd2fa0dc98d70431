//go:build !darwin

package job

import (
	"os"
	"strings"
)

func cpuModel() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // empty is unknown
	fields := make(map[string]string)
	first, _, _ := strings.Cut(string(info), "\n\n")
	for line := range strings.Lines(first) {
		name, value, _ := strings.Cut(line, ":")
		fields[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	// On arm64, Linux gives only the numbers of the maker and the part.
	if fields["model name"] == "" && fields["CPU part"] != "" {
		return fields["CPU implementer"] + " " + fields["CPU part"]
	}
	return fields["model name"]
}
