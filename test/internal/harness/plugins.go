package harness

import "runtime"

// Plugin is a transport that scenes are played on.
type Plugin struct {
	// Name is the plugin's, and the subtest's.
	Name string
	// OneNode says that it connects a node to itself only, so that the peer's
	// role is played by a goroutine on the main side's node.
	OneNode bool
}

// Plugins lists those that this system has. A plugin added here is held to
// every test that uses the harness.
func Plugins() []Plugin {
	list := []Plugin{{Name: "tcp"}, {Name: "self", OneNode: true}}
	if runtime.GOOS == "linux" {
		list = append([]Plugin{{Name: "shm"}}, list...)
	}
	return list
}
