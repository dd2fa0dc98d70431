package settings

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// memoryLimit returns the tightest memory limit of this process's cgroup and
// its visible ancestors, or math.MaxInt if there is none. What cannot be read
// sets no limit, as on a system without cgroups.
func memoryLimit(root fs.FS) int {
	limit := math.MaxInt
	for line := range strings.Lines(readText(root, "/proc/self/cgroup")) {
		// hierarchy:controllers:path, where version 2 names no controllers.
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) < 3 {
			continue
		}
		var fsType, file string
		switch {
		case fields[1] == "":
			fsType, file = "cgroup2", "memory.max"
		case hasMemory(fields[1]):
			fsType, file = "cgroup", "memory.limit_in_bytes"
		default:
			continue
		}
		for _, m := range memoryMounts(root, fsType) {
			for _, dir := range m.ancestry(fields[2]) {
				// "max", and a missing file, do not parse.
				if n, err := strconv.Atoi(strings.TrimSpace(readText(root, path.Join(dir, file)))); err == nil && n >= 0 {
					limit = min(limit, n)
				}
			}
		}
	}
	return limit
}

// mount shows the cgroup named top, and those under it, in the directory dir.
type mount struct{ top, dir string }

// ancestry lists the directories of group and of its ancestors within m.
func (m mount) ancestry(group string) []string {
	below, ok := strings.CutPrefix(group+"/", strings.TrimSuffix(m.top, "/")+"/")
	if !ok {
		return nil
	}
	dirs := []string{m.dir}
	for name := range strings.FieldsFuncSeq(below, func(r rune) bool { return r == '/' }) {
		if name == ".." { // outside our cgroup namespace
			return nil
		}
		dirs = append(dirs, path.Join(dirs[len(dirs)-1], name))
	}
	return dirs
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func memoryMounts(root fs.FS, fsType string) []mount {
	var mounts []mount
	for line := range strings.Lines(readText(root, "/proc/self/mountinfo")) {
		// id parent device top dir options... - type source options
		before, after, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " - ")
		place, system := strings.Split(before, " "), strings.Split(after, " ")
		if len(place) < 5 || len(system) < 3 || system[0] != fsType {
			continue
		}
		if fsType == "cgroup2" || hasMemory(system[2]) {
			mounts = append(mounts, mount{top: mountEscapes.Replace(place[3]), dir: mountEscapes.Replace(place[4])})
		}
	}
	return mounts
}

func hasMemory(list string) bool { return slices.Contains(strings.Split(list, ","), "memory") }

// readText returns nothing for a file that cannot be read.
func readText(root fs.FS, name string) string {
	data, err := fs.ReadFile(root, strings.TrimPrefix(name, "/"))
	if err != nil {
		return ""
	}
	return string(data)
}
