package fabric

import (
	"os"
	"path/filepath"
)

// cards returns the names of the host's real cards, from sysfs's folder of classes.
// Soft-RoCE and siw have no device, or name the network interface that is their parent.
func cards(classes string) (names []string) {
	has := func(path ...string) bool {
		_, err := os.Stat(filepath.Join(path...))
		return err == nil
	}
	for _, class := range []string{"infiniband", "cxi"} {
		folder := filepath.Join(classes, class)
		entries, _ := os.ReadDir(folder) // missing without the class's driver
		for _, e := range entries {
			if has(folder, e.Name(), "device") && !has(folder, e.Name(), "parent") {
				names = append(names, e.Name())
			}
		}
	}
	return names
}
