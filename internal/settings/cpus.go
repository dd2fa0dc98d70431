package settings

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxCPU is the last CPU that fits the C library's affinity mask.
const maxCPU = 1023

var cpuList = kind[[]int]{
	want:  fmt.Sprintf("CPUs from 0 to %d, such as 2 or 0-3,8", maxCPU),
	parse: parseCPUs, format: formatCPUs,
	check: func(cpus []int) ([]int, error) {
		if slices.ContainsFunc(cpus, func(cpu int) bool { return cpu < 0 || cpu > maxCPU }) {
			return nil, errInvalid
		}
		return slices.Compact(slices.Sorted(slices.Values(cpus))), nil
	},
}

var spacedDash = regexp.MustCompile(`\s*-\s*`)

func parseCPUs(text string) ([]int, error) {
	var cpus []int
	for _, item := range splitList(spacedDash.ReplaceAllString(text, "-")) {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.Atoi(from)
		last, errLast := strconv.Atoi(to)
		if errFirst != nil || errLast != nil || first > last || last > maxCPU {
			return nil, errInvalid
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

func formatCPUs(cpus []int) string {
	var items []string
	for i := 0; i < len(cpus); i++ {
		item, start := strconv.Itoa(cpus[i]), i
		for i+1 < len(cpus) && cpus[i+1] == cpus[i]+1 {
			i++
		}
		if i > start {
			item += "-" + strconv.Itoa(cpus[i])
		}
		items = append(items, item)
	}
	return strings.Join(items, ",")
}
