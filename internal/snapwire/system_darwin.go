package snapwire

import (
	"os"
	"path/filepath"
)

func addressOf(name string) string { return filepath.Join(os.TempDir(), name) }

// removeStale clears away the file that a killed process has left.
func removeStale(address string) {
	_ = os.Remove(address) // the next tool tries again
}

func socketNames() (names []string, err error) {
	entries, err := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		if entry.Type()&os.ModeSocket != 0 {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// stopped leaves it to the time limit.
func stopped(int) bool { return false }
